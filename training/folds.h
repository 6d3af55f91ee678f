#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace oculax {

// Numbers the distinct names from 0, in order of first appearance.
std::vector<int> NumberGroups(std::span<const std::string> names);

// A fold for each row, with all rows of a group (a patient) in one fold. Groups with a row marked
// in `positive`, which may be empty, are spread evenly.
std::vector<int> GroupedFolds(std::span<const int> groups, std::span<const double> positive,
                              int folds, std::uint64_t seed);

}  // namespace oculax
