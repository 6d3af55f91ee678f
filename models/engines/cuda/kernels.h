#pragma once

// The CUDA engine's kernels. Each call puts one on the stream and returns.
//
// Maps are fp16, [items, side, side, pitch], and are moved eight channels at a time. A map's
// "signs" are one bit for each value, set where it is positive: all that a ReLU's gradient needs.

#include <cstdint>

#include "models/engines/cuda/stream.h"

namespace oculax::cuda {

using Half = std::uint16_t;  // The bits of an fp16 number.

constexpr int kVectorChannels = 8;     // Sixteen bytes.
constexpr int kChannelAlignment = 32;  // One step of a product, along its depth or its outputs.
constexpr int kMaxWindow = 15;
constexpr int kPoolWindow = 3;
constexpr int kMaxSeparableDepth = 256;  // Whose tile fits every device's shared memory.

// A window sliding over the items of a map.
struct Window {
  int items = 0;
  int input_side = 0;
  int pitch = 0;  // Of the input.
  int output_side = 0;
  int kernel = 1;
  int stride = 1;
  int padding = 0;
};

// Where a kernel's results go: map = relu(gate(result) + addend), each part if asked for.
struct Sink {
  Half* map = nullptr;
  const std::uint8_t* gate = nullptr;  // Signs.
  const Half* addend = nullptr;        // May be `map` itself.
  bool relu = false;
};

// Weights for the kernels' own tensor-core products.
struct TiledMatrix {
  const Half* tiles = nullptr;  // In the order of Tiled().
  const Half* bias = nullptr;   // May be null.
  int outputs = 0;
  int depth = 0;
};

// Multiplies each patch by the matrix, without ever storing the patches. The pitch is 3 or aligned.
struct ConvolveTask {
  Window window;
  const Half* input = nullptr;
  bool relu_before = false;
  TiledMatrix matrix;
  Sink sink;
};
void Convolve(const ConvolveTask& task, const Stream& stream);

// A 3x3 depthwise convolution that keeps the map's size.
struct DepthwiseTask {
  Window window;
  const Half* input = nullptr;
  bool relu_before = false;
  const Half* taps = nullptr;           // [9, pitch]
  std::uint8_t* input_signs = nullptr;  // Written if not null.
  Sink sink;
};
void Depthwise(const DepthwiseTask& task, const Stream& stream);

// Depthwise(), with its results multiplied by the matrix before they leave the chip.
struct SeparableTask {
  DepthwiseTask depthwise;  // Its sink takes the product.
  TiledMatrix matrix;
  // Writes, to a bare sink and without signs, only the maxima that FinishPooling() needs.
  bool begins_pooling = false;
};
void Separable(const SeparableTask& task, const Stream& stream);

// Separable() works in squares of 8 by 8 pixels. Windows of 3 with a stride of 2 and a padding of 1
// touch a square in 5 by 5 places, the last of which belong to the next square's first windows.
constexpr int kSquareSide = 8;
constexpr int kPartialSide = (kSquareSide / 2) + 1;
constexpr int PartialMapSide(int side) {
  return (side + kSquareSide - 1) / kSquareSide * kPartialSide;
}

struct FinishPoolingTask {
  Window window;  // Of the whole pooling, except that the input's side is the partial map's.
  const Half* partial = nullptr;
  Half* output = nullptr;
};
void FinishPooling(const FinishPoolingTask& task, const Stream& stream);

struct MaxPoolTask {
  Window window;  // kPoolWindow wide.
  const Half* input = nullptr;
  Half* output = nullptr;
  std::uint8_t* choices = nullptr;  // If not null, gets the first tap that held each maximum.
};
void MaxPool(const MaxPoolTask& task, const Stream& stream);

// The reverse of a window: each input pixel collects from the output pixels that read it.
struct SpreadTask {
  Window window;
  // For each output pixel, the gradient of its patch, or of its maxima if there are `choices`.
  const Half* source = nullptr;
  const std::uint8_t* choices = nullptr;
  Sink sink;
};
void Spread(const SpreadTask& task, const Stream& stream);

struct SignsTask {
  const Half* map = nullptr;
  int vectors = 0;
  std::uint8_t* signs = nullptr;
};
void Signs(const SignsTask& task, const Stream& stream);

// From 8-bit RGB to the image map: sample * gain + offset.
struct ScaleTask {
  int items = 0;
  int pixels = 0;  // Of one item.
  const std::uint8_t* rgb = nullptr;
  // If not null, `rgb` holds two photos, and item i lies at positions[i] on the line between them.
  const float* positions = nullptr;
  float gain[3] = {};
  float offset[3] = {};
  Half* image = nullptr;
};
void Scale(const ScaleTask& task, const Stream& stream);

// Global average pooling.
struct MeanTask {
  int items = 0;
  int pixels = 0;
  int pitch = 0;
  const Half* map = nullptr;
  float* means = nullptr;  // [items, pitch]
  bool relu_before = false;
};
void Mean(const MeanTask& task, const Stream& stream);

// Gives every pixel of an item that item's values.
struct BroadcastTask {
  int items = 0;
  int pixels = 0;
  int pitch = 0;
  const Half* values = nullptr;  // [items, pitch]
  Sink sink;
};
void Broadcast(const BroadcastTask& task, const Stream& stream);

// Spread() for the image, in fp32, with each item multiplied by its factor.
struct ImageGradientTask {
  Window window;
  const Half* patches = nullptr;
  int depth = 0;  // Of a patch.
  const float* factors = nullptr;
  float* gradients = nullptr;
};
void ImageGradient(const ImageGradientTask& task, const Stream& stream);

// Leaves the sum of all items in the first.
struct SumItemsTask {
  int items = 0;
  int size = 0;
  float* values = nullptr;
};
void SumItems(const SumItemsTask& task, const Stream& stream);

}  // namespace oculax::cuda
