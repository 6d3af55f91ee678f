#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/names.h"
#include "core/patient.h"

namespace oculax {

enum class AcuityNotation : std::uint8_t { kLogMar, kDecimal, kSnellen };
constexpr Names<AcuityNotation, 3> kAcuityNotations{.field = "acuity",
                                                    .names = {"logmar", "decimal", "snellen"}};

constexpr Range kLogMarRange{.low = -0.5, .high = 3};

// Also reads CF, HM, LP and NLP, and letters missed or gained, as in 6/9-2.
double ToLogMar(std::string_view field, const std::string& acuity,
                std::optional<AcuityNotation> notation);

}  // namespace oculax
