#pragma once

// How Card::fitted_photos names the photos that a model has seen.

#include <set>
#include <string>
#include <string_view>

#include "core/files.h"

namespace oculax {

constexpr const char* kCalibrationMark = "site:";  // Starts those of photos that only calibrated.

inline std::string MarkOf(std::string_view bytes) { return Sha256(bytes).substr(0, 12); }

inline bool HoldsMark(const std::set<std::string>& marks, const std::string& mark) {
  return marks.contains(mark) || marks.contains(kCalibrationMark + mark);
}

}  // namespace oculax
