#pragma once

#include <optional>
#include <span>
#include <vector>

namespace oculax {

// What the later visits showed, in years from one visit.
struct FollowUp {
  double last_clear = 0;  // The last at which the child was not myopic.
  std::optional<double> first_myopic;
};

struct OneYearOutcome {
  double chance = 0;  // That onset came within the year.
  double weight = 0;  // 0 where nothing is known.
};

// An onset between two visits on either side of the year's end is spread evenly between them.
// Children lost within the year drop out, and those who stayed as long count for them: each
// weighs the inverse of its Kaplan-Meier chance of being followed that far.
std::vector<OneYearOutcome> OneYearOutcomes(std::span<const FollowUp> follow_ups);

}  // namespace oculax
