#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "models/network/graph.h"

namespace oculax {

constexpr std::size_t kMaxModelBytes = 2000 * kMiB;

struct Tensor {
  Shape shape;
  std::vector<float> values;  // Row-major.

  bool operator==(const Tensor&) const = default;
};

using Weights = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

std::size_t ElementCount(const Shape& shape);

// The tensors named in `shapes`. Fails if one is absent, has another shape, or is not finite.
Weights SelectWeights(Weights weights, const std::map<std::string, Shape>& shapes);

enum class Storage : std::uint8_t {
  kFloat32,
  // Wide convolutions become int8, beside a tensor NAME_scale with a factor for each output
  // channel.
  kInt8,
};

std::string ToSafetensors(const Weights& weights, Storage storage, const Metadata& metadata = {});

// Reads F64, F32, F16, BF16 and the int8 form above, and skips integer counters.
Weights FromSafetensors(std::string_view bytes, Metadata* metadata = nullptr);

}  // namespace oculax
