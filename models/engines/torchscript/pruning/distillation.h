#pragma once

#include "models/engines/torchscript/pruning/pruner.h"

namespace oculax {

// Trains `narrow` briefly to give what `full` gives at each pixel of its last map, which teaches
// far more from a photo than its one score would.
void Distil(const Regressor& full, Regressor& narrow, std::span<const Rgb> photos);

}  // namespace oculax
