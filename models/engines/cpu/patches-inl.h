// The left side of a layer's product: one row for each output pixel. The depthwise convolution,
// its ReLU and the rounding to integers all happen here, so their results never leave the cache.
//
// Each pixel is rounded to 8 bits over its own range. That needs no calibration, follows a
// photo of any brightness and a gradient of any size, and gives the same answer in any batch.

// Highway compiles this file once for each instruction set.
#if defined(OCULAX_CPU_PATCHES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCULAX_CPU_PATCHES_INL_H
#undef OCULAX_CPU_PATCHES_INL_H
#else
#define OCULAX_CPU_PATCHES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "models/engines/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oculax::cpu::HWY_NAMESPACE {

// Without VNNI, 8-bit products saturate as they are summed in pairs. 16-bit ones cannot, and run as
// fast.
constexpr bool kHasVnni = HWY_TARGET <= HWY_AVX3_DL;
using Level = std::conditional_t<kHasVnni, std::uint8_t, std::int16_t>;

template <typename Element>
struct Patches {
  static constexpr bool kRounded = !std::is_same_v<Element, float>;

  Element* rows;
  int depth;
  // A rounded value stands for low + level * step.
  float lows[kMaxTilePixels + kBlockPixels];
  float steps[kMaxTilePixels + kBlockPixels];
};

HWY_INLINE void RoundRow(const float* values, Vector least, Vector most, Patches<Level>& patches,
                         int row) {
  const float low = hn::ReduceMin(Floats(), least);
  const float step = std::max(hn::ReduceMax(Floats(), most) - low, 1e-20F) / 254;
  // Zero gets a level of its own. After a ReLU it is half of all values, and would otherwise all
  // err one way.
  const float zero = std::ceil(-low / step);
  patches.lows[row] = -zero * step;
  patches.steps[row] = step;
  const Vector gain = Splat(1 / step);
  const Vector offset = Splat(zero + 0.5F);
  const hn::RebindToSigned<Floats> words;
  const hn::Rebind<Level, Floats> levels;
  Level* out = PixelOf(patches.rows, row, patches.depth);
  for (int k = 0, depth = patches.depth; k < depth; k += kLanes) {
    const auto rounded = hn::ConvertInRangeTo(words, hn::MulAdd(Read(values + k), gain, offset));
    const auto narrow = hn::TruncateTo(hn::RebindToUnsigned<decltype(levels)>(),
                                       hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded));
    hn::StoreU(hn::BitCast(levels, narrow), levels, out + k);
  }
}

// Where a row is made: in place, or in the staging area if it is still to be rounded.
template <typename Element>
HWY_INLINE float* RowUnderWork(Patches<Element>& patches, int row, const Scratch& scratch) {
  if constexpr (Patches<Element>::kRounded) {
    return static_cast<float*>(scratch.staging.data());
  } else {
    return PixelOf(patches.rows, row, patches.depth);
  }
}

// Neighbours in a row share their loads. Five divide Xception's sides with little waste.
constexpr int kRun = HWY_MAX_BYTES >= 64 ? 5 : 3;

template <bool Relu, typename Value, typename Element>
HWY_NOINLINE void DepthwisePatches(const ProductTask& task, int first, int end,
                                   const Scratch& scratch, Patches<Element>& patches) {
  const Window& window = task.window;
  const int pitch = window.pitch;
  const float* filter = window.depthwise;
  constexpr int kRunBytes = sizeof(Value) * kRun * kLanes;
  for (int pixel = first, count = 0; pixel < end; pixel += count) {
    const int y = pixel / window.output_side;
    const int x = pixel % window.output_side;
    count = std::min({kRun, window.output_side - x, end - pixel});
    const Value* under[3][kRun + 2];
    for (int dy = 0; dy < 3; ++dy) {
      for (int dx = 0; dx < kRun + 2; ++dx) {
        under[dy][dx] = InputPixel(window, static_cast<const Value*>(task.input), y + dy - 1,
                                   x + dx - 1, static_cast<const Value*>(scratch.zeros.data()));
      }
    }
    float* rows = RowUnderWork(patches, pixel - first, scratch);
    Vector least[kRun];
    Vector most[kRun];
    OCULAX_UNROLL for (int i = 0; i < kRun; ++i) least[i] = most[i] = Splat(0);
    // The row below is new to the cache, so each run fetches a later run's part of it.
    const auto* ahead =
        reinterpret_cast<const char*>(PixelOf(static_cast<const Value*>(task.input),
                                              pixel + window.input_side + kRun + 1, pitch)) +
        kPrefetchBytes;
    for (int c = 0; c < pitch; c += kLanes, ahead += kRunBytes) {
      OCULAX_UNROLL for (int line = 0; line < kRunBytes; line += kCacheLine)
          __builtin_prefetch(ahead + line);
      Vector sums[kRun];
      OCULAX_UNROLL for (Vector& sum : sums) sum = Splat(0);
      OCULAX_UNROLL for (int dy = 0; dy < 3; ++dy) {
        const Vector weights[3] = {Read(PixelOf(filter, 3 * dy, pitch) + c),
                                   Read(PixelOf(filter, (3 * dy) + 1, pitch) + c),
                                   Read(PixelOf(filter, (3 * dy) + 2, pitch) + c)};
        OCULAX_UNROLL for (int dx = 0; dx < kRun + 2; ++dx) {
          Vector value = Read(under[dy][dx] + c);
          if constexpr (Relu) value = hn::Max(value, Splat(0));
          OCULAX_UNROLL for (int tap = 0; tap < 3; ++tap) {
            if (const int i = dx - tap; i >= 0 && i < kRun)
              sums[i] = hn::MulAdd(value, weights[tap], sums[i]);
          }
        }
      }
      OCULAX_UNROLL for (int i = 0; i < kRun; ++i) {
        Write(sums[i], PixelOf(rows, i, pitch) + c);
        least[i] = hn::Min(least[i], sums[i]);
        most[i] = hn::Max(most[i], sums[i]);
      }
    }
    if constexpr (Patches<Element>::kRounded) {
      OCULAX_UNROLL for (int i = 0; i < kRun; ++i) {
        if (i < count)
          RoundRow(PixelOf(rows, i, pitch), least[i], most[i], patches, pixel - first + i);
      }
    }
  }
}

// A copy of the pixels under the window. The image's three channels are copied a whole vector at
// a time, each tap overwriting the excess of the last; the image's layer is never rounded.
template <typename Value, typename Element>
HWY_NOINLINE void PlainPatches(const ProductTask& task, int first, int end, const Scratch& scratch,
                               Patches<Element>& patches) {
  const Window window = task.window;
  const Vector floor = Splat(task.relu_before ? 0 : kLowest);
  const float* gains = task.matrix->patch_gains.empty() ? nullptr : task.matrix->patch_gains.data();
  const auto* input = static_cast<const Value*>(task.input);
  for (Position at(first, window.output_side); at.pixel < end; at.Advance()) {
    const int pixel = at.pixel;
    const int top = (at.y * window.stride) - window.padding;
    const int left = (at.x * window.stride) - window.padding;
    // Clear of the padding, a row of the window is one run of memory.
    const int together = left >= 0 && left + window.kernel <= window.input_side ? window.kernel : 1;
    const int length = together * window.pitch;
    float* const row = RowUnderWork(patches, pixel - first, scratch);
    float* out = row;
    Vector least = Splat(0);
    Vector most = Splat(0);
    for (int y = top; y < top + window.kernel; ++y) {
      for (int x = left; x < left + window.kernel; x += together, out += length) {
        const Value* in =
            InputPixel(window, input, y, x, static_cast<const Value*>(scratch.zeros.data()));
        for (int c = 0; c < length; c += kLanes) {
          __builtin_prefetch(reinterpret_cast<const char*>(in + c) + kPrefetchBytes);
          Vector value = hn::Max(Read(in + c), floor);
          if (gains != nullptr)
            value = hn::Mul(value, Read(gains + c));  // Only with a window of one pixel.
          Write(value, out + c);
          least = hn::Min(least, value);
          most = hn::Max(most, value);
        }
      }
    }
    for (; out < row + patches.depth; out += kLanes) Write(Splat(0), out);
    if constexpr (Patches<Element>::kRounded) RoundRow(row, least, most, patches, pixel - first);
  }
}

}  // namespace oculax::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
