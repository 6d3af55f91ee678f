#pragma once

#include <array>

#include "core/names.h"
#include "preprocessing/dicom/origin.h"
#include "records/eye_exam.h"

namespace oculax {

enum class LensStatus : std::uint8_t { kUnknown, kNatural, kImplant, kNone };
constexpr Names<LensStatus, 4> kLensStatuses{.field = "lens",
                                             .names = {"", "natural", "implant", "none"}};

// What one instrument measured of a patient in one sitting.
struct Biometry {
  Origin origin;                // It has a patient ID and a date.
  std::array<EyeExam, 2> eyes;  // Right, left.
  std::array<LensStatus, 2> lenses{};
};

}  // namespace oculax
