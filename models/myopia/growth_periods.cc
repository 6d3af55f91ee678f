#include "models/myopia/growth_periods.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"

namespace oculax {
namespace {

constexpr double kHalfDay = 0.5 / 365.25;

// Repeats in one sitting share their errors, so averaging them leaves the SD as it is. Lengths
// further apart than a biometer's repeats are two eyes, or two visits at an age in whole years.
std::vector<MeasuredLength> OnePerDay(std::vector<MeasuredLength> lengths,
                                      std::vector<std::string>& notes) {
  std::ranges::stable_sort(lengths, {}, &MeasuredLength::age_years);
  std::vector<MeasuredLength> days;
  int repeats = 0;
  for (const MeasuredLength& length : lengths) {
    if (days.empty() || length.age_years - days.back().age_years > kHalfDay) {
      days.push_back(length);
      repeats = 0;
    }
    MeasuredLength& day = days.back();
    day.sd_mm = std::max(day.sd_mm, length.sd_mm);
    if (std::abs(length.mm - day.mm) > std::max(2 * day.sd_mm, 0.05)) {
      throw Error(Code::kInvalidInput,
                  "Two lengths at age {:.2f} differ by {:.2f} mm. Give each its eye, and its date "
                  "or exact age.",
                  length.age_years, std::abs(length.mm - day.mm));
    }
    day.mm += (length.mm - day.mm) / ++repeats;
    if (repeats == 2)
      notes.push_back(std::format("The lengths at age {:.2f} are taken as repeats, and averaged.",
                                  day.age_years));
  }
  return days;
}

// The ages at which ortho-K wear starts or stops. A length taken on such a day is from before the
// change.
std::vector<double> OrthoKChanges(const std::vector<TreatmentSpan>& treatments) {
  std::vector<double> changes;
  for (const TreatmentSpan& span : treatments) {
    if (span.kind == TreatmentKind::kOrthoK)
      changes.insert(changes.end(),
                     {span.start_age_years + kHalfDay, span.end_age_years + kHalfDay});
  }
  return changes;
}

std::vector<TreatmentKind> TreatmentsBetween(double from, double to,
                                             const std::vector<TreatmentSpan>& treatments) {
  std::set<TreatmentKind> kinds;
  for (const TreatmentSpan& span : treatments) {
    if (span.start_age_years < to - kHalfDay && span.end_age_years > from + kHalfDay)
      kinds.insert(span.kind);
  }
  return {kinds.begin(), kinds.end()};
}

}  // namespace

std::vector<MeasuredPeriod> ComparablePeriods(std::vector<MeasuredLength> lengths,
                                              const std::vector<TreatmentSpan>& treatments,
                                              std::vector<std::string>& notes) {
  const std::vector<double> changes = OrthoKChanges(treatments);
  const auto change_within = [&](double after, double before) {
    return std::ranges::any_of(changes,
                               [&](double change) { return change > after && change < before; });
  };
  std::vector<MeasuredPeriod> periods;
  std::optional<MeasuredLength> previous;
  for (const MeasuredLength& length : OnePerDay(std::move(lengths), notes)) {
    if (change_within(length.age_years - kOrthoKSettlingYears + (2 * kHalfDay), length.age_years)) {
      notes.push_back(
          std::format("The length at age {:.2f} is left out: it is within three weeks of starting "
                      "or stopping ortho-K.",
                      length.age_years));
      continue;
    }
    if (previous && change_within(previous->age_years, length.age_years)) {
      notes.push_back(
          std::format("Growth from age {:.2f} to {:.2f} is not judged: ortho-K started or stopped, "
                      "and the next baseline is a length taken three weeks or more after that.",
                      previous->age_years, length.age_years));
    } else if (previous) {
      std::vector<TreatmentKind> kinds =
          TreatmentsBetween(previous->age_years, length.age_years, treatments);
      if (periods.empty() || periods.back().last.age_years != previous->age_years ||
          periods.back().treatments != kinds) {
        periods.push_back({.first = *previous, .treatments = std::move(kinds)});
      }
      periods.back().last = length;
    }
    previous = length;
  }
  return periods;
}

}  // namespace oculax
