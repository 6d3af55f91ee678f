// Tensor-core products fused with the making of their left operand. They serve the large, shallow
// maps, where moving a patch costs more than multiplying it.
//
// A warp multiplies 64 pixels by 32 outputs. A product may take its depth, and give its outputs, in
// any order, so Tiled() lays the weights out for each lane to load and store eight neighbouring
// channels as they lie in the map. Nothing is transposed through shared memory.

#include "models/engines/cuda/depthwise.cuh"

namespace oculax::cuda {
namespace {

constexpr int kWarpThreads = 32;
constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr int kStepVectors = kChannelAlignment / kVectorChannels;
constexpr int kLanePixels = 8;
constexpr int kTileSide = kWarpThreads / kStepVectors;
constexpr int kTilePixels = kLanePixels * kTileSide;
static_assert(kLanePixels == kSquareSide && kTileSide == kSquareSide);

// A lane holds the pixels LanePixel() + kTileSide * i of its tile, and one vector of each step.
__device__ int LanePixel() { return threadIdx.x % kWarpThreads / kStepVectors; }
__device__ int LaneVector() { return threadIdx.x % kStepVectors; }

class WarpProduct {
 public:
  // For the outputs from kChannelAlignment * group.
  __device__ WarpProduct(const TiledMatrix& matrix, int group)
      : matrix_(matrix), group_(group), steps_(matrix.depth / kChannelAlignment) {
    const Vector bias = matrix.bias == nullptr ? Vector{} : Load(matrix.bias, OutputVector());
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      const float2 pair = __half22float2(Pair(bias.words[w]));
#pragma unroll
      for (auto& sums : sums_) {
        sums[w][0] = sums[w][2] = pair.x;
        sums[w][1] = sums[w][3] = pair.y;
      }
    }
  }

  // `load(step, pixels)` is called for each step in turn.
  template <typename LoadPixels>
  __device__ void Multiply(LoadPixels&& load) {
    Vector next[4];
    LoadWeights(0, next);
    for (int step = 0; step < steps_; ++step) {
      const Vector weights[4] = {next[0], next[1], next[2], next[3]};
      LoadWeights(min(step + 1, steps_ - 1), next);
      Vector pixels[kLanePixels];
      load(step, pixels);
#pragma unroll
      for (int word = 0; word < 4; word += 2) {
#pragma unroll
        for (int i = 0; i < kLanePixels; i += 2) {
#pragma unroll
          for (int w = 0; w < 4; ++w) {
            MultiplyAdd(sums_[i / 2][w], &pixels[i].words[word], &pixels[i + 1].words[word],
                        &weights[w].words[word]);
          }
        }
      }
    }
  }

  // `place(i)` is where the lane's pixel i lies in the output map, or negative if it does not.
  template <typename Place>
  __device__ void Finish(const Sink& sink, const Place& place) const {
    int indices[kLanePixels];
    Vector values[kLanePixels];
#pragma unroll
    for (int i = 0; i < kLanePixels; ++i) {
      const int pixel = place(i);
      indices[i] = pixel < 0 ? -1 : IndexOf(pixel);
      values[i] = Result(i);
    }
    Emit(sink, indices, values);
  }

  // Of the lane's pixel i.
  __device__ Vector Result(int i) const {
    Vector result;
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      const float (&sums)[4] = sums_[i / 2][w];
      result.words[w] = Word(__floats2half2_rn(sums[i % 2 * 2], sums[i % 2 * 2 + 1]));
    }
    return result;
  }

  // Of the lane's vector of a pixel in the output map.
  __device__ int IndexOf(int pixel) const {
    return pixel * (matrix_.outputs / kVectorChannels) + OutputVector();
  }

 private:
  __device__ int OutputVector() const { return group_ * kStepVectors + LaneVector(); }

  __device__ void LoadWeights(int step, Vector (&weights)[4]) const {
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      weights[w] = Load(matrix_.tiles, ((group_ * steps_ + step) * 4 + w) * kWarpThreads +
                                           threadIdx.x % kWarpThreads);
    }
  }

  TiledMatrix matrix_;
  int group_;
  int steps_;
  float sums_[kLanePixels / 2][4][4];  // [pair of pixels, word of the output vector]
};

// The windows of a lane's pixels, read straight from the map. The L1 cache serves their overlap.
class Patches {
 public:
  __device__ Patches(const ConvolveTask& task, int first_pixel)
      : window_(task.window), input_(task.input) {
    const int side = window_.output_side;
    int x = first_pixel % side;
    int y = first_pixel / side % side;
    int item = first_pixel / side / side;
#pragma unroll
    for (int i = 0; i < kLanePixels; ++i) {
      const int top = y * window_.stride - window_.padding;
      const int left = x * window_.stride - window_.padding;
      corners_[i] = (item * window_.input_side + top) * window_.input_side + left;
      inside_[i] = item < window_.items ? TapsInside(top) | (TapsInside(left) << 16) : 0;
      for (x += kTileSide; x >= side; x -= side) {
        if (++y < side) continue;
        y = 0;
        ++item;
      }
    }
  }

  // For an aligned pitch, where a step lies within one tap.
  __device__ void LoadNextStep(Vector (&pixels)[kLanePixels]) {
    const int vectors = window_.pitch / kVectorChannels;
    const int offset = (row_ * window_.input_side + column_) * vectors + vector_ + LaneVector();
#pragma unroll
    for (int i = 0; i < kLanePixels; ++i) {
      pixels[i] =
          Inside(i, row_, column_) ? Load(input_, corners_[i] * vectors + offset) : Vector{};
    }
    vector_ += kStepVectors;
    if (vector_ < vectors) return;
    vector_ = 0;
    if (++column_ < window_.kernel) return;
    column_ = 0;
    ++row_;
  }

  // For the image, value by value. The depth's padding falls in rows below the window.
  __device__ void GatherStep(int step, Vector (&pixels)[kLanePixels]) const {
    const int first = step * kChannelAlignment + LaneVector() * kVectorChannels;
    const int row_values = 3 * window_.kernel;
    int row = first / row_values;
    int along = first % row_values;
#pragma unroll
    for (int e = 0; e < kVectorChannels; ++e) {
      const int offset = 3 * row * window_.input_side + along;
#pragma unroll
      for (int i = 0; i < kLanePixels; ++i) {
        const unsigned value = Inside(i, row, along / 3) ? input_[3 * corners_[i] + offset] : 0;
        unsigned& word = pixels[i].words[e / 2];
        word = e % 2 == 0 ? value : word | (value << 16);
      }
      if (++along < row_values) continue;
      along = 0;
      ++row;
    }
  }

 private:
  // A bit for each row, or column, of a window from `start` that lies in the map.
  __device__ unsigned TapsInside(int start) const {
    const int end = max(0, min(window_.kernel, window_.input_side - start));
    return ((1U << end) - 1) & (~0U << max(0, -start));
  }

  __device__ bool Inside(int i, int row, int column) const {
    const unsigned both = (1U << row) | (0x10000U << column);
    return (inside_[i] & both) == both;
  }

  Window window_;
  const Half* input_;
  int corners_[kLanePixels];
  unsigned inside_[kLanePixels];
  int row_ = 0;  // Of the next step.
  int column_ = 0;
  int vector_ = 0;
};

__host__ __device__ int OutputPixels(const Window& window) {
  return window.items * window.output_side * window.output_side;
}

// Neighbouring warps take the same pixels, for different outputs.
template <bool FromImage>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks)
    ConvolveKernel(const ConvolveTask task) {
  AwaitInputs();
  const int warp = ThreadAlongX() / kWarpThreads;
  const int groups = task.matrix.outputs / kChannelAlignment;
  const int tile_start = warp / groups * kTilePixels;
  if (tile_start >= OutputPixels(task.window)) return;
  const int first = tile_start + LanePixel();
  Patches patches(task, first);
  WarpProduct product(task.matrix, warp % groups);
  product.Multiply([&](int step, Vector(&pixels)[kLanePixels]) {
    if (FromImage) {
      patches.GatherStep(step, pixels);
    } else {
      patches.LoadNextStep(pixels);
    }
    if (!task.relu_before) return;
#pragma unroll
    for (Vector& pixel : pixels) Rectify(pixel);
  });
  product.Finish(task.sink, [&](int i) {
    return first + i * kTileSide < OutputPixels(task.window) ? first + i * kTileSide : -1;
  });
}

// Vectors from one pixel to the next in shared memory. An odd number of steps puts the two pixels
// that eight lanes read together in different banks.
__host__ __device__ int SharedPitch(int depth) { return (depth / kVectorChannels) | kStepVectors; }

// The same channels, from the lane that holds another column of the square.
__device__ Vector FromColumn(const Vector& value, int column) {
  Vector taken;
#pragma unroll
  for (int w = 0; w < 4; ++w)
    taken.words[w] = __shfl_sync(~0U, value.words[w], column * kStepVectors + LaneVector());
  return taken;
}

// A lane holds a column, so it pools the rows alone and the columns with its neighbours. The even
// columns centre a window, and the last begins the next square's.
__device__ void StorePartialMaxima(const WarpProduct& product, const DepthwiseTask& task) {
  const int side = task.window.input_side;
  const int column = LanePixel();
  const bool inside = static_cast<int>(blockIdx.x) * kTileSide + column < side;
  const int rows = inside ? side - static_cast<int>(blockIdx.y) * kTileSide : 0;
  const bool last = column == kTileSide - 1;
  const int partial_side = Ceiling(side, kTileSide) * kPartialSide;
  const int first = (blockIdx.z * partial_side + blockIdx.y * kPartialSide) * partial_side +
                    blockIdx.x * kPartialSide + (column + 1) / 2;
#pragma unroll
  for (int window = 0; window < kPartialSide; ++window) {
    Vector best = Lowest();
#pragma unroll
    for (int row = 2 * window - 1; row <= 2 * window + 1; ++row) {
      if (row >= 0 && row < kLanePixels && row < rows) Raise(best, product.Result(row));
    }
    const Vector left = FromColumn(best, last ? column : max(column - 1, 0));
    const Vector right = FromColumn(best, last ? column : column + 1);
    Raise(best, left);
    Raise(best, right);
    if (last || column % 2 == 0)
      Store(task.sink.map, product.IndexOf(first + window * partial_side), best);
  }
}

// A block takes a square of pixels: its threads fill shared memory with the depthwise results, and
// then its warps share out the outputs.
template <bool WithSigns, bool BeginsPooling>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks)
    SeparableKernel(const SeparableTask task) {
  AwaitInputs();
  extern __shared__ Vector square[];
  using Tile = DepthwiseTile<4, 2>;
  const int item = blockIdx.z;
  const int top = blockIdx.y * kTileSide;
  const int left = blockIdx.x * kTileSide;
  const int vectors = task.matrix.depth / kVectorChannels;
  const int pitch = SharedPitch(task.matrix.depth);
  for (int job = threadIdx.x; job < vectors * kTilePixels / Tile::kPixels; job += kBlockThreads) {
    const int row = job / vectors / 4 * 4;
    const int column = job / vectors % 4 * 2;
    const Tile tile(task.depthwise.window, item, top + row, left + column, job % vectors);
    Vector sums[Tile::kPixels] = {};
    tile.Compute<WithSigns>(task.depthwise, sums);
#pragma unroll
    for (int i = 0; i < Tile::kPixels; ++i)
      square[((row + i / 2) * kTileSide + column + i % 2) * pitch + job % vectors] = sums[i];
  }
  __syncthreads();

  const int side = task.depthwise.window.input_side;
  const int x = left + LanePixel();
  const Vector* const lane_start = square + LanePixel() * pitch + LaneVector();
  for (int group = threadIdx.x / kWarpThreads; group < task.matrix.outputs / kChannelAlignment;
       group += kBlockWarps) {
    WarpProduct product(task.matrix, group);
    product.Multiply([&](int step, Vector(&pixels)[kLanePixels]) {
#pragma unroll
      for (int i = 0; i < kLanePixels; ++i)
        pixels[i] = lane_start[i * kTileSide * pitch + step * kStepVectors];
    });
    if (BeginsPooling) {
      StorePartialMaxima(product, task.depthwise);
    } else {
      product.Finish(task.depthwise.sink, [&](int i) {
        return top + i < side && x < side ? (item * side + top + i) * side + x : -1;
      });
    }
  }
}

}  // namespace

void Convolve(const ConvolveTask& task, const Stream& stream) {
  const int warps =
      Ceiling(OutputPixels(task.window), kTilePixels) * (task.matrix.outputs / kChannelAlignment);
  Launch("launching Convolve",
         task.window.pitch == 3 ? ConvolveKernel<true> : ConvolveKernel<false>,
         GridOf(warps * kWarpThreads), task, stream);
}

void Separable(const SeparableTask& task, const Stream& stream) {
  const Window& window = task.depthwise.window;
  const int squares = Ceiling(window.input_side, kTileSide);
  const auto unpooled = task.depthwise.input_signs != nullptr ? SeparableKernel<true, false>
                                                              : SeparableKernel<false, false>;
  Launch("launching Separable", task.begins_pooling ? SeparableKernel<false, true> : unpooled,
         dim3(squares, squares, window.items), task, stream,
         sizeof(Vector) * kTilePixels * SharedPitch(task.matrix.depth));
}

}  // namespace oculax::cuda
