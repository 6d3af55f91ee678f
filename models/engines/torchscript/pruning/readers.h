#pragma once

// What each layer sees of a sample of photos, and how much the estimate depends on it.

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include "models/engines/torchscript/pruning/pruner.h"

namespace oculax {

// A convolution that mixes channels, or the head. All is in double precision.
struct Reader {
  std::size_t op = 0;  // The pooling's, for the head.
  // Of its input's pixels. A reader that pads its input takes the mean as zero, since a constant
  // could not stand in for a channel at the edges.
  at::Tensor mean;
  at::Tensor covariance;
  // An error e in each pixel of its input adds e' · cost · e to the score's squared error.
  at::Tensor cost;
};

std::vector<Reader> StudyReaders(const Regressor& full, std::span<const Rgb> photos);

}  // namespace oculax
