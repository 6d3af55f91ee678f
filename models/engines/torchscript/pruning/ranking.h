#pragma once

#include "models/engines/torchscript/pruning/readers.h"

namespace oculax {

// The engines pad a layer's channels to a multiple of this, so fewer would save nothing.
constexpr int kChannelStep = 32;

// A group's channels in the order in which to drop them.
struct Ranking {
  std::vector<std::int64_t> order;
  std::vector<double> loss;  // By how many are dropped.
};

// `readers` all read the one group.
Ranking RankChannels(const std::vector<const Reader*>& readers);

// For each channel, the coefficients that best predict it from those that are kept: [all, kept].
at::Tensor Predictors(const Reader& reader, const at::Tensor& kept);

}  // namespace oculax
