#pragma once

// Drops the channels that matter least to the estimate. Each layer that read a dropped channel gets
// the least-squares prediction of it from those that stay, and a short distillation mends what that
// cannot. The measure is that of Hassibi and Stork's Optimal Brain Surgeon, for whole channels.

#include <memory>
#include <span>

#include "models/engines/engine.h"
#include "models/network/narrowing.h"

namespace oculax {

class Pruner {
 public:
  virtual ~Pruner() = default;

  // Weights of a network that should take this share of the time, with a head to match.
  virtual Weights Prune(double time_share) const = 0;
};

// Studies the network on prepared photos, which need no labels. Both must outlive the result.
std::unique_ptr<Pruner> MakePruner(const Regressor& full, std::span<const Rgb> photos);

}  // namespace oculax
