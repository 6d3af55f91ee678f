#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace oculax {

enum class TreatmentKind : std::uint8_t { kOrthoK, kAtropine, kSpectacles, kContactLenses, kOther };

// A table's cell, such as "ortho-K + atropine 0.01%" or "none". A term that it does not know is
// refused, since it could be a name for ortho-K, whose rules would then be missed.
std::vector<TreatmentKind> ParseTreatments(const std::string& text);

}  // namespace oculax
