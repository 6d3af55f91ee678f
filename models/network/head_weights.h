#pragma once

// The weights after the backbone: batch norm on the pooled features, then one linear output
// over those features followed by the covariates.

#include <map>
#include <string>

#include "models/network/graph.h"

namespace oculax {

constexpr const char* kHeadNormScale = "head.norm.weight";
constexpr const char* kHeadNormShift = "head.norm.bias";
constexpr const char* kHeadNormMean = "head.norm.running_mean";
constexpr const char* kHeadNormVariance = "head.norm.running_var";
constexpr const char* kHeadWeight = "head.fc.weight";
constexpr const char* kHeadBias = "head.fc.bias";

// Every tensor of a model: the backbone's and the head's.
inline std::map<std::string, Shape> ModelWeightShapes(const Graph& graph, std::size_t covariates) {
  std::map<std::string, Shape> shapes = WeightShapes(graph);
  const std::int64_t features = graph.FeatureCount();
  for (const char* name : {kHeadNormScale, kHeadNormShift, kHeadNormMean, kHeadNormVariance})
    shapes[name] = {features};
  shapes[kHeadWeight] = {1, features + static_cast<std::int64_t>(covariates)};
  shapes[kHeadBias] = {1};
  return shapes;
}

}  // namespace oculax
