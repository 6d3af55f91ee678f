#pragma once

#include "models/engines/cuda/vectors.cuh"

namespace oculax::cuda {

// One thread's share of a depthwise convolution: a vector of channels, over a small tile of pixels
// whose windows share most of their loads. It sums in fp16, at twice the rate and in half the
// registers of fp32; nine terms add little to the rounding of the result.
template <int Rows, int Columns>
class DepthwiseTile {
 public:
  static constexpr int kPixels = Rows * Columns;

  __device__ DepthwiseTile(const Window& window, int item, int top, int left, int vector)
      : side_(window.input_side),
        vectors_(window.pitch / kVectorChannels),
        top_(top),
        left_(left),
        vector_(vector),
        corner_(((item * side_ + top) * side_ + left) * vectors_ + vector) {}

  // Of the vector of the tile's pixel i in the map, or -1 outside it.
  __device__ int IndexOf(int i) const {
    return InMap(i / Columns, i % Columns) ? IndexAt(i / Columns, i % Columns) : -1;
  }

  template <bool WithSigns>
  __device__ void Compute(const DepthwiseTask& task, Vector (&sums)[kPixels]) const {
    Vector taps[9];
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) taps[tap] = Load(task.taps, tap * vectors_ + vector_);
    // A maximum with minus infinity changes nothing, and costs less than a branch between loads.
    const __half2 floor = Pair(task.relu_before ? 0 : kMinusInfinity);
    unsigned signs[Rows] = {};  // A byte for each column.
#pragma unroll
    for (int row = -1; row <= Rows; ++row) {
#pragma unroll
      for (int column = -1; column <= Columns; ++column) {
        Vector value = InMap(row, column) ? Load(task.input, IndexAt(row, column)) : Vector{};
        if (WithSigns && Holds(row, column)) signs[row] |= SignsOf(value) << (8 * column);
#pragma unroll
        for (unsigned& word : value.words) word = Word(Floored(Pair(word), floor));
        AddToNeighbours(value, taps, row, column, sums);
      }
    }
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      if (WithSigns && IndexOf(i) >= 0)
        task.input_signs[IndexOf(i)] = signs[i / Columns] >> (8 * (i % Columns));
    }
  }

 private:
  // For a floor of 0 or minus infinity. A NaN stays.
  __device__ static __half2 Floored(__half2 pair, __half2 floor) {
#if __CUDA_ARCH__ == 750  // It has no such maximum, and the library's stand-in spills registers.
    return __hmul2(pair, __hgt2(pair, floor));
#else
    return __hmax2_nan(pair, floor);
#endif
  }

  // As unsigned numbers, negative ones are large.
  __device__ bool InMap(int row, int column) const {
    const unsigned side = side_;
    return static_cast<unsigned>(top_ + row) < side && static_cast<unsigned>(left_ + column) < side;
  }
  __device__ int IndexAt(int row, int column) const {
    return corner_ + row * (side_ * vectors_) + column * vectors_;
  }

  __device__ static constexpr bool Holds(int row, int column) {
    return row >= 0 && row < Rows && column >= 0 && column < Columns;
  }

  __device__ static void AddToNeighbours(const Vector& value, const Vector (&taps)[9], int row,
                                         int column, Vector (&sums)[kPixels]) {
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
      const int y = row + 1 - tap / 3;
      const int x = column + 1 - tap % 3;
      if (!Holds(y, x)) continue;
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        unsigned& sum = sums[y * Columns + x].words[w];
        sum = Word(__hfma2(Pair(value.words[w]), Pair(taps[tap].words[w]), Pair(sum)));
      }
    }
  }

  int side_;
  int vectors_;
  int top_;
  int left_;
  int vector_;
  int corner_;
};

}  // namespace oculax::cuda
