#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

#include "models/engines/cpu/kernels.h"

namespace oculax::cpu {
namespace {

constexpr std::size_t kSlackBytes = 256;

// `weight(column, k)` gives the stored value.
template <typename Stored, typename Weight>
void FillPanels(const PackedMatrix& matrix, int panel_columns, const Weight& weight) {
  constexpr int kGroup = 4 / sizeof(Stored);
  auto* out = static_cast<Stored*>(matrix.panels.data());
  for (int first = 0; first < matrix.columns; first += panel_columns) {
    const int end = std::min(first + panel_columns, matrix.columns);
    for (int k = 0; k < matrix.depth; k += kGroup) {
      for (int column = first; column < end; ++column) {
        for (int i = 0; i < kGroup; ++i) *out++ = static_cast<Stored>(weight(column, k + i));
      }
    }
  }
}

}  // namespace

Buffer::Buffer(std::size_t bytes)
    : memory_(hwy::AllocateAlignedBytes(bytes + kSlackBytes),
              [](void* memory) { hwy::FreeAlignedBytes(memory, nullptr, nullptr); }) {
  if (!memory_) throw std::bad_alloc();
  std::memset(memory_.get(), 0, bytes + kSlackBytes);
}

Scratch::Scratch(int max_depth)
    : patches(sizeof(float) * max_depth * (kMaxTilePixels + kBlockPixels)),
      staging(sizeof(float) * max_depth * kBlockPixels),
      zeros(sizeof(float) * max_depth) {}

PackedMatrix::PackedMatrix(std::span<const float> values, int depth, bool transposed,
                           std::span<const float> bias, bool integer, const MatrixLayout& layout)
    : depth(depth),
      columns(static_cast<int>(values.size()) / depth),
      integer(integer),
      panels(values.size() * (integer ? 4 / layout.integer_group : sizeof(float))),
      bias(bias.begin(), bias.end()),
      scales(columns),
      sums(columns) {
  this->bias.resize(columns);
  const std::size_t column_step = transposed ? 1 : depth;
  const std::size_t depth_step = transposed ? columns : 1;
  for (int k = 0; k < depth && transposed && integer; ++k) {
    const auto [least, most] = std::ranges::minmax(values.subspan(k * depth_step, columns));
    patch_gains.push_back(std::max({-least, most, 1e-20F}));
  }
  const auto at = [&](int column, int k) {
    const float value = values[(column * column_step) + (k * depth_step)];
    return patch_gains.empty() ? value : value / patch_gains[k];
  };
  if (!integer) {
    FillPanels<float>(*this, layout.panel_columns, at);
    return;
  }
  for (int column = 0; column < columns; ++column) {
    float largest = 1e-20F;
    for (int k = 0; k < depth; ++k) {
      largest = std::max(largest, std::abs(at(column, k)));
    }
    scales[column] = largest / 127;
  }
  const auto rounded = [&](int column, int k) {
    const float steps = at(column, k) / scales[column];
    const int level = static_cast<int>(steps + std::copysign(0.5F, steps));
    sums[column] += static_cast<float>(level);
    return level;
  };
  if (layout.integer_group == 4) {
    FillPanels<std::int8_t>(*this, layout.panel_columns, rounded);
  } else {
    FillPanels<std::int16_t>(*this, layout.panel_columns, rounded);
  }
  for (int column = 0; column < columns; ++column) sums[column] *= scales[column];
}

}  // namespace oculax::cpu
