#pragma once

#include <random>

#include <ATen/core/Tensor.h>
#include "models/engines/engine.h"
#include "models/network/card.h"

namespace oculax {

// The photo as another camera might have taken it, or dimmed as a heatmap's path from black dims
// it, so that the compressed network holds beyond the photos at hand. [1, 3, size, size], scaled.
at::Tensor VariedView(const Card& card, Rgb photo, std::mt19937& random);

}  // namespace oculax
