#include "records/pairing.h"

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "core/statistics.h"

namespace oculax {
namespace {

constexpr double kInfantYears = 3;
constexpr double kGrownYears = 18;
// No eye changes so much within a window, so one of the readings is wrong.
constexpr double kImpossibleChangeMm = 1;

bool IsOnePerson(std::span<const Claim> claims, const std::string& issuer) {
  std::set<std::string_view> births;
  std::set<Sex> sexes;
  for (const Claim& claim : claims) {
    if (claim.issuer != issuer) continue;
    if (!claim.birth.empty()) births.insert(claim.birth);
    if (claim.sex) sexes.insert(*claim.sex);
  }
  return births.size() <= 1 && sexes.size() <= 1;
}

double Spread(const std::vector<DatedLength>& lengths) {
  const auto [shortest, longest] = std::ranges::minmax(lengths, {}, &DatedLength::mm);
  return longest.mm - shortest.mm;
}

}  // namespace

bool IsConflict(Exclusion exclusion) {
  using enum Exclusion;
  return std::ranges::count(std::array{kListedElsewhere, kMixedPatient, kOtherIssuer,
                                       kReadingsDisagree, kOtherEye, kSharedPhoto},
                            exclusion) > 0;
}

int Windows::DaysAt(std::optional<double> age_years) const {
  const double age = age_years.value_or(kInfantYears);
  if (age < kInfantYears) return child_days / 4;
  return age < kGrownYears ? child_days : adult_days;
}

std::variant<Exclusion, DatedLength> PairPhoto(const DatedPhoto& photo,
                                               std::span<const Claim> claims,
                                               std::span<const DatedLength> lengths,
                                               const Windows& windows) {
  if (!IsOnePerson(claims, photo.claim.issuer)) return Exclusion::kMixedPatient;
  std::vector<DatedLength> left(lengths.begin(), lengths.end());
  const auto keep = [&](const auto& wanted) {
    std::erase_if(left, std::not_fn(wanted));
    return !left.empty();
  };
  const auto apart = [&](const DatedLength& one) {
    return std::abs(one.claim.day - photo.claim.day);
  };
  // The window is that of the earlier date, at which the eye grew faster.
  const auto within = [&](const DatedLength& one) {
    std::optional<double> age = photo.age_years;
    if (age) *age -= std::max(0, photo.claim.day - one.claim.day) / 365.25;
    return apart(one) <= windows.DaysAt(age);
  };
  if (!keep([&](const DatedLength& one) { return one.eye == photo.eye; }))
    return Exclusion::kNoLength;
  if (!keep([&](const DatedLength& one) { return one.claim.issuer == photo.claim.issuer; }))
    return Exclusion::kOtherIssuer;
  if (!keep(within)) return Exclusion::kOutsideWindow;
  if (Spread(left) > kImpossibleChangeMm) return Exclusion::kReadingsDisagree;
  const auto rank = [&](const DatedLength& one) { return std::pair(apart(one), one.source); };
  DatedLength nearest = std::ranges::min(left, {}, rank);
  keep([&](const DatedLength& one) { return rank(one) == rank(nearest); });
  // Five standard deviations of one reading.
  if (Spread(left) > (5 * LengthSdMm(nearest.source)) + 1e-9) return Exclusion::kReadingsDisagree;
  std::vector<double> readings(left.size());
  std::ranges::transform(left, readings.begin(), &DatedLength::mm);
  nearest.mm = Quantile(readings, 0.5);
  return nearest;
}

}  // namespace oculax
