// The kernels that slide a window without a product. Memory bounds them all.

#include "models/engines/cuda/depthwise.cuh"

namespace oculax::cuda {
namespace {

constexpr int kTileRows = 5;  // Nearly divides Xception's sides of 10, 19, 74 and 147.
constexpr int kTileColumns = 2;
constexpr int kLineVectors = 8;  // A cache line.

// A block takes one cache line of channels over neighbouring tiles, which find their shared edges
// in the L1 cache.
template <bool WithSigns>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks)
    DepthwiseKernel(const DepthwiseTask task) {
  AwaitInputs();
  using Tile = DepthwiseTile<kTileRows, kTileColumns>;
  const int across = Ceiling(task.window.input_side, kTileColumns);
  const int down = Ceiling(task.window.input_side, kTileRows);
  const int lines = Ceiling(task.window.pitch / kVectorChannels, kLineVectors);
  const int number = (blockIdx.x / lines * kBlockThreads + threadIdx.x) / kLineVectors;
  const int vector = blockIdx.x % lines * kLineVectors + threadIdx.x % kLineVectors;
  const int item = number / across / down;
  if (item >= task.window.items || vector * kVectorChannels >= task.window.pitch) return;
  const Tile tile(task.window, item, number / across % down * kTileRows,
                  number % across * kTileColumns, vector);
  Vector sums[Tile::kPixels] = {};
  tile.Compute<WithSigns>(task, sums);
  int indices[Tile::kPixels];
#pragma unroll
  for (int i = 0; i < Tile::kPixels; ++i) indices[i] = tile.IndexOf(i);
  Emit(task.sink, indices, sums);
}

// A thread's vector of a map, in a grid from GridOver().
struct Place {
  __device__ Place(int side, int pitch)
      : vectors(pitch / kVectorChannels),
        item(blockIdx.z),
        y(blockIdx.y),
        x(ThreadAlongX() / vectors),
        vector(ThreadAlongX() - x * vectors),
        index(IndexOf(side, y, x)) {}

  // Of the same channels of the same item, in a map of any side.
  __device__ int IndexOf(int side, int row, int column) const {
    return ((item * side + row) * side + column) * vectors + vector;
  }

  int vectors;
  int item;
  int y;
  int x;
  int vector;
  int index;
};

dim3 GridOver(const Window& window, int side) {
  return GridOf(side * window.pitch / kVectorChannels, side, window.items);
}

// A vector's choices are a byte for each channel.
struct alignas(8) Choices {
  unsigned words[2];
};

template <bool WithChoices>
__global__ void __launch_bounds__(kBlockThreads) MaxPoolKernel(const MaxPoolTask task) {
  AwaitInputs();
  const Window& window = task.window;
  const Place place(window.output_side, window.pitch);
  if (place.x >= window.output_side) return;
  Vector best = Lowest();
  Vector taps{};
#pragma unroll
  for (unsigned tap = 0; tap < kPoolWindow * kPoolWindow; ++tap) {
    const int y = place.y * window.stride - window.padding + static_cast<int>(tap / kPoolWindow);
    const int x = place.x * window.stride - window.padding + static_cast<int>(tap % kPoolWindow);
    const bool inside = y >= 0 && y < window.input_side && x >= 0 && x < window.input_side;
    Vector value = Lowest();
    if (inside) value = Load(task.input, place.IndexOf(window.input_side, y, x));
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      if (WithChoices) {
        const unsigned better = __hgt2_mask(Pair(value.words[w]), Pair(best.words[w]));
        taps.words[w] = (taps.words[w] & ~better) | (tap * 0x10001U & better);
      }
    }
    Raise(best, value);
  }
  Store(task.output, place.index, best);
  if (WithChoices) {
    reinterpret_cast<Choices*>(task.choices)[place.index] = {
        {__byte_perm(taps.words[0], taps.words[1], 0x6420),
         __byte_perm(taps.words[2], taps.words[3], 0x6420)}};
  }
}

__global__ void __launch_bounds__(kBlockThreads) FinishPoolingKernel(const FinishPoolingTask task) {
  AwaitInputs();
  const Place place(task.window.output_side, task.window.pitch);
  if (place.x >= task.window.output_side) return;
  constexpr int kWindows = kPartialSide - 1;  // That end in one square.
  const int y = place.y + place.y / kWindows;
  const int x = place.x + place.x / kWindows;
  const bool begins_above = y > 0 && place.y % kWindows == 0;
  const bool begins_left = x > 0 && place.x % kWindows == 0;
  const auto part = [&](int row, int column) {
    return Load(task.partial, place.IndexOf(task.window.input_side, row, column));
  };
  Vector best = part(y, x);
  if (begins_above) Raise(best, part(y - 1, x));
  if (begins_left) Raise(best, part(y, x - 1));
  if (begins_above && begins_left) Raise(best, part(y - 1, x - 1));
  Store(task.output, place.index, best);
}

// Keeps the channels that chose `tap`.
__device__ void KeepChosen(Vector& value, const Choices choices, unsigned tap) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const unsigned chosen = __vcmpeq4(choices.words[half], tap * 0x01010101U);
    value.words[2 * half] &= __byte_perm(chosen, 0, 0x1100);
    value.words[2 * half + 1] &= __byte_perm(chosen, 0, 0x3322);
  }
}

// Calls `visit(row, column, tap)` for each output pixel whose window covers the input's (y, x).
template <typename Visit>
__device__ void ForReaders(const Window& window, int y, int x, const Visit& visit) {
  const int last_row = min((y + window.padding) / window.stride, window.output_side - 1);
  const int last_column = min((x + window.padding) / window.stride, window.output_side - 1);
  for (int row = last_row; row >= 0; --row) {
    const int down = y + window.padding - row * window.stride;
    if (down >= window.kernel) break;
    for (int column = last_column; column >= 0; --column) {
      const int across = x + window.padding - column * window.stride;
      if (across >= window.kernel) break;
      visit(row, column, down * window.kernel + across);
    }
  }
}

__global__ void __launch_bounds__(kBlockThreads) SpreadKernel(const SpreadTask task) {
  AwaitInputs();
  const Window& window = task.window;
  const Place place(window.input_side, window.pitch);
  if (place.x >= window.input_side) return;
  Vector sum{};
  ForReaders(window, place.y, place.x, [&](int row, int column, int tap) {
    const int index = place.IndexOf(window.output_side, row, column);
    if (task.choices == nullptr) {
      const int patch = (index - place.vector) * window.kernel * window.kernel;
      Add(sum, Load(task.source, patch + tap * place.vectors + place.vector));
      return;
    }
    Vector value = Load(task.source, index);
    KeepChosen(value, reinterpret_cast<const Choices*>(task.choices)[index], tap);
    Add(sum, value);
  });
  Emit(task.sink, place.index, sum);
}

__global__ void __launch_bounds__(kBlockThreads) ImageGradientKernel(const ImageGradientTask task) {
  AwaitInputs();
  const Window& window = task.window;
  const int item = blockIdx.z;
  const int y = blockIdx.y;
  const int x = ThreadAlongX();
  if (x >= window.input_side) return;
  float sums[3] = {};
  ForReaders(window, y, x, [&](int row, int column, int tap) {
    const std::size_t pixel = (item * window.output_side + row) * window.output_side + column;
#pragma unroll
    for (int c = 0; c < 3; ++c) sums[c] += ToFloat(task.patches[pixel * task.depth + 3 * tap + c]);
  });
  const int pixel = (item * window.input_side + y) * window.input_side + x;
#pragma unroll
  for (int c = 0; c < 3; ++c) task.gradients[3 * pixel + c] = sums[c] * task.factors[item];
}

}  // namespace

void Depthwise(const DepthwiseTask& task, const Stream& stream) {
  const Window& window = task.window;
  const int tiles = window.items * Ceiling(window.input_side, kTileRows) *
                    Ceiling(window.input_side, kTileColumns);
  const int lines = Ceiling(window.pitch / kVectorChannels, kLineVectors);
  Launch("launching Depthwise",
         task.input_signs != nullptr ? DepthwiseKernel<true> : DepthwiseKernel<false>,
         dim3(Ceiling(tiles * kLineVectors, kBlockThreads) * lines), task, stream);
}

void MaxPool(const MaxPoolTask& task, const Stream& stream) {
  Launch("launching MaxPool", task.choices != nullptr ? MaxPoolKernel<true> : MaxPoolKernel<false>,
         GridOver(task.window, task.window.output_side), task, stream);
}

void FinishPooling(const FinishPoolingTask& task, const Stream& stream) {
  Launch("launching FinishPooling", FinishPoolingKernel,
         GridOver(task.window, task.window.output_side), task, stream);
}

void Spread(const SpreadTask& task, const Stream& stream) {
  Launch("launching Spread", SpreadKernel, GridOver(task.window, task.window.input_side), task,
         stream);
}

void ImageGradient(const ImageGradientTask& task, const Stream& stream) {
  const Window& window = task.window;
  Launch("launching ImageGradient", ImageGradientKernel,
         GridOf(window.input_side, window.input_side, window.items), task, stream);
}

}  // namespace oculax::cuda
