#include "training/myopia/follow_up.h"

#include <algorithm>
#include <array>

namespace oculax {
namespace {

using ByDay = std::array<double, kDaysInYear + 1>;

// For each day, the inverse of the chance that a child who is still clear has not been lost before
// it.
ByDay WeightsOfStaying(std::span<const FollowUp> follow_ups) {
  ByDay lost{};
  ByDay onsets{};
  for (const auto& [last_clear, first_myopic] : follow_ups) {
    if (!first_myopic && last_clear < kDaysInYear) ++lost.at(last_clear);
    for (int day = last_clear + 1; day <= std::min(first_myopic.value_or(0), kDaysInYear); ++day) {
      onsets.at(day) += 1.0 / (*first_myopic - last_clear);
    }
  }
  ByDay weights{1};
  auto followed = static_cast<double>(follow_ups.size());
  for (int day = 0; day < kDaysInYear; ++day) {
    const double still_clear = followed - onsets.at(day);
    followed = still_clear - lost.at(day);
    weights.at(day + 1) = weights.at(day) * (followed > 1e-6 ? still_clear / followed : 1);
  }
  return weights;
}

}  // namespace

std::vector<OneYearWeights> WeighOneYearOutcomes(std::span<const FollowUp> follow_ups) {
  const ByDay staying = WeightsOfStaying(follow_ups);
  std::vector<OneYearWeights> outcomes;
  for (const auto& [last_clear, first_myopic] : follow_ups) {
    OneYearWeights& weights = outcomes.emplace_back();
    if (last_clear >= kDaysInYear) {
      weights.clear = staying.back();
    } else if (first_myopic) {
      const double per_day = 1.0 / (*first_myopic - last_clear);
      for (int day = last_clear + 1; day <= std::min(*first_myopic, kDaysInYear); ++day)
        weights.onset += per_day * staying.at(day);
      weights.clear = per_day * std::max(0, *first_myopic - kDaysInYear) * staying.back();
    }
  }
  return outcomes;
}

}  // namespace oculax
