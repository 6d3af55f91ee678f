#include "training/myopia/follow_up.h"

#include <algorithm>
#include <map>

namespace oculax {
namespace {

// For each time at which children were last seen, the chance of being seen again after it.
std::map<double, double> ChanceOfStaying(std::span<const FollowUp> follow_ups) {
  struct Departures {
    double myopic = 0;
    double lost = 0;
  };
  std::map<double, Departures> times;
  for (const auto& [last_clear, first_myopic] : follow_ups)
    ++(first_myopic ? times[*first_myopic].myopic : times[last_clear].lost);
  std::map<double, double> staying;
  auto followed = static_cast<double>(follow_ups.size());
  double chance = 1;
  for (const auto& [time, left] : times) {
    followed -= left.myopic;
    if (left.lost > 0) chance *= 1 - (left.lost / followed);
    followed -= left.lost;
    staying[time] = chance;
  }
  return staying;
}

}  // namespace

std::vector<OneYearOutcome> OneYearOutcomes(std::span<const FollowUp> follow_ups) {
  const std::map<double, double> staying = ChanceOfStaying(follow_ups);
  const auto weight_at = [&](double time) {
    const auto at_or_after = staying.lower_bound(time);
    return at_or_after == staying.begin() ? 1 : 1 / std::prev(at_or_after)->second;
  };
  std::vector<OneYearOutcome> outcomes;
  for (const auto& [last_clear, first_myopic] : follow_ups) {
    if (last_clear >= 1) {
      outcomes.push_back({.chance = 0, .weight = weight_at(1)});
    } else if (first_myopic) {
      const double known_by = std::min(*first_myopic, 1.0);
      outcomes.push_back({.chance = (known_by - last_clear) / (*first_myopic - last_clear),
                          .weight = weight_at(known_by)});
    } else {
      outcomes.emplace_back();
    }
  }
  return outcomes;
}

}  // namespace oculax
