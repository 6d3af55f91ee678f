#pragma once

// The CPU engine's kernels, compiled once for each instruction set. Each works on a range of
// pixels, so that threads can share a layer.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "models/engines/cpu/cpu_engine.h"
#include "models/engines/lowering.h"

namespace oculax::cpu {

constexpr int kChannelAlignment = 32;  // Two of the widest vectors.
constexpr int kBlockPixels = 6;        // Multiplied at once.
constexpr int kMaxTilePixels = 192;    // Whose patches stay in the L2 cache.
constexpr int kMaxKernel = 7;

// Zeroed, aligned, and with room after its end, since kernels read and write whole vectors.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t bytes);

  void* data() const { return memory_.get(); }

 private:
  std::unique_ptr<void, void (*)(void*)> memory_{nullptr, nullptr};
};

// How an instruction set wants a matrix: in panels of columns, each [depth / group, columns,
// group].
struct MatrixLayout {
  int panel_columns = 0;
  int integer_group =
      0;  // Integers that one 32-bit lane multiplies and sums: 4 of 8 bits, or 2 of 16.
};

// Integer weights run from -127 to 127 in either width, so every instruction set gives the same
// sums.
struct PackedMatrix {
  // `values` is [columns, depth], or [depth, columns] if `transposed`. `bias` may be empty.
  PackedMatrix(std::span<const float> values, int depth, bool transposed,
               std::span<const float> bias, bool integer, const MatrixLayout& layout);

  int depth;
  int columns;
  bool integer;
  Buffer panels;
  std::vector<float> bias;
  std::vector<float> scales;  // For each column of integers: the value of one step,
  std::vector<float> sums;    // and the sum of its weights.
  // Batch norm leaves a layer's output channels at very different scales. Transposed, they run
  // down the columns, so integers have them divided out, and a patch is multiplied by them instead.
  std::vector<float> patch_gains;
};

// A layer's window sliding over its input.
struct Window {
  int input_side = 0;
  int pitch = 0;
  int output_side = 0;
  int kernel = 1;
  int stride = 1;
  int padding = 0;
  const float* depthwise = nullptr;
};

// See Layer.
struct ProductTask {
  Window window;
  const void* input = nullptr;
  bool relu_before = false;
  const PackedMatrix* matrix = nullptr;
  const void* residual = nullptr;
  bool relu_after = false;
  void* output = nullptr;
};

struct PoolTask {
  Window window;
  const void* input = nullptr;
  void* output = nullptr;
  void* choices = nullptr;  // If not null, gets the tap that each maximum came from.
};

// The reverse of a window: each input pixel collects from the output pixels that read it.
struct SpreadTask {
  Window window;
  // For each output pixel, the gradient of its patch, or of its maxima if there are `choices`.
  const void* source = nullptr;
  int source_pitch = 0;
  const void* choices = nullptr;
  const void* gate = nullptr;  // See ReverseStep.
  bool accumulate = false;
  void* target = nullptr;
};

// One thread's memory for a tile's patches.
struct Scratch {
  explicit Scratch(int max_depth);

  Buffer patches;
  Buffer staging;
  Buffer zeros;  // Stands in for a pixel outside the map.
};

// Maps hold fp32 at full precision, and fp16 at reduced.
struct Kernels {
  const char* instruction_set = "";
  MatrixLayout layout;
  std::size_t value_bytes = 0;
  // At most kMaxTilePixels output pixels.
  void (*product)(const ProductTask& task, int first, int end, const Scratch& scratch) = nullptr;
  void (*max_pool)(const PoolTask& task, int first, int end) = nullptr;
  // Over input pixels.
  void (*spread)(const SpreadTask& task, int first, int end) = nullptr;
  void (*store)(const float* values, std::size_t count, void* map) = nullptr;
  void (*load)(const void* map, std::size_t count, float* values) = nullptr;
};

// The best that this processor has, up to `limit`.
Kernels ChooseKernels(Precision precision, InstructionSet limit);

}  // namespace oculax::cpu
