#pragma once

// What each kind of op means, stated once for ATen, TorchScript and ONNX. Private to the torch
// library.

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <vector>

#include "models/network/graph.h"
#include "models/network/weights.h"

namespace oculax {

constexpr double kBatchNormMomentum = 0.05;

using TorchWeights = std::map<std::string, at::Tensor>;

TorchWeights ToTorch(const Weights& weights, at::Device device);
Weights FromTorch(const TorchWeights& weights);

// Runs the graph on `image` [N, 3, H, W] in the image's precision, and returns the values `wanted`.
// When `training`, batch norm uses the batch's statistics and updates its running ones.
std::vector<at::Tensor> Interpret(const Graph& graph, const TorchWeights& weights,
                                  const at::Tensor& image, bool training,
                                  const std::vector<ValueId>& wanted);

// The TorchScript method `features(image)`, reading each weight from `self.<AttributeName>`.
std::string FeaturesScript(const Graph& graph);

// Any tensor's values on the host, row-major.
std::vector<float> ToVector(const at::Tensor& tensor);

}  // namespace oculax
