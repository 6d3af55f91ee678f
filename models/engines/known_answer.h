#pragma once

#include <vector>

#include "models/engines/engine.h"
#include "models/network/card.h"

namespace oculax {

// A digest of the engine's features for a fixed pattern. Export stores the reference's in the card.
// It checks features, not the length, because a saturated head would hide a broken backbone.
std::vector<float> KnownAnswer(Engine& engine, const Card& card);

// Throws kDeviceFault unless the engine reproduces the card's known answer. This also warms it up.
void RequireKnownAnswer(Engine& engine, const Card& card);

}  // namespace oculax
