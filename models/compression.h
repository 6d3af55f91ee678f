#pragma once

// A narrower network in place of the full one is one more shortcut, under the limits of shortcuts.h
// together with the others.

#include <optional>
#include <string>

#include "models/shortcuts.h"

namespace oculax {

struct Compressed {
  std::string safetensors;
  Compression measured;  // Without a fingerprint or known answer yet.
};

// The narrowest of a few networks that keeps within the limits, on other photos than it is fitted
// on. Nothing if there is none, if the photos are too few, or if the network is small already.
// `earlier` is a compressed form that none of the photos was fitted on. It is kept if it passes.
std::optional<Compressed> Compress(const Regressor& full, std::vector<Probe> probes,
                                   const std::string& earlier);

bool AllowsCompression(const Card& card);

}  // namespace oculax
