#include "models/myopia/growth_periods.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace oculax {
namespace {

constexpr double kHalfDay = 0.5 / 365.25;

// Repeats in one sitting share their errors, so averaging them leaves the SD as it is.
std::vector<MeasuredLength> OnePerDay(std::vector<MeasuredLength> lengths) {
  std::ranges::stable_sort(lengths, {}, &MeasuredLength::age_years);
  std::vector<MeasuredLength> days;
  int repeats = 0;
  for (const MeasuredLength& length : lengths) {
    if (days.empty() || length.age_years - days.back().age_years > kHalfDay) {
      days.push_back(length);
      repeats = 0;
    }
    if (std::abs(length.mm - days.back().mm) > 0.5) {
      throw Error(
          Code::kInvalidInput,
          "Two lengths at age {:.2f} differ by over 0.5 mm. Are they from the same eye and day?",
          length.age_years);
    }
    days.back().mm += (length.mm - days.back().mm) / ++repeats;
    days.back().sd_mm = std::max(days.back().sd_mm, length.sd_mm);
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
  for (const MeasuredLength& length : OnePerDay(std::move(lengths))) {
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
