// Max pooling, and the reverse of any window.

// Highway compiles this file once for each instruction set.
#if defined(OCULAX_CPU_WINDOWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCULAX_CPU_WINDOWS_INL_H
#undef OCULAX_CPU_WINDOWS_INL_H
#else
#define OCULAX_CPU_WINDOWS_INL_H
#endif

#include <hwy/highway.h>

#include "models/engines/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oculax::cpu::HWY_NAMESPACE {

// The pixels that one pixel is linked with, and through which of the window's taps.
struct Links {
  HWY_INLINE void Add(int pixel, int tap) {
    pixels[count] = pixel;
    taps[count++] = tap;
  }

  int count = 0;
  int pixels[kMaxKernel * kMaxKernel];
  int taps[kMaxKernel * kMaxKernel];
};

template <typename Value>
void MaxPool(const PoolTask& task, int first, int end) {
  const Window window = task.window;
  const auto* input = static_cast<const Value*>(task.input);
  auto* output = static_cast<Value*>(task.output);
  auto* choices = static_cast<Value*>(task.choices);
  for (Position at(first, window.output_side); at.pixel < end; at.Advance()) {
    const int pixel = at.pixel;
    const int top = (at.y * window.stride) - window.padding;
    const int left = (at.x * window.stride) - window.padding;
    Links links;
    for (int y = std::max(top, 0); y < std::min(top + window.kernel, window.input_side); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + window.kernel, window.input_side); ++x) {
        links.Add((y * window.input_side) + x, ((y - top) * window.kernel) + x - left);
      }
    }
    for (int c = 0; c < window.pitch; c += kLanes) {
      Vector most = Splat(kLowest);
      Vector choice = Splat(0);
      for (int i = 0; i < links.count; ++i) {
        const Vector value = Read(PixelOf(input, links.pixels[i], window.pitch) + c);
        // Of equal values the first wins, as in PyTorch. A black surround is full of them.
        if (choices != nullptr)
          choice =
              hn::IfThenElse(hn::Gt(value, most), Splat(static_cast<float>(links.taps[i])), choice);
        most = hn::Max(most, value);
      }
      Write(most, PixelOf(output, pixel, window.pitch) + c);
      if (choices != nullptr) Write(choice, PixelOf(choices, pixel, window.pitch) + c);
    }
  }
}

// The output pixels whose windows cover the input pixel.
HWY_INLINE void FindReaders(const Window& window, const Position& input, Links& links) {
  const int y = input.y + window.padding;
  const int x = input.x + window.padding;
  const int shift = window.stride / 2;  // Strides are 1 or 2.
  const auto first = [&](int at) {
    return std::max(0, at - window.kernel + window.stride) >> shift;
  };
  const auto last = [&](int at) { return std::min(at >> shift, window.output_side - 1); };
  for (int row = first(y); row <= last(y); ++row) {
    for (int column = first(x); column <= last(x); ++column) {
      links.Add((row * window.output_side) + column,
                ((y - (row << shift)) * window.kernel) + x - (column << shift));
    }
  }
}

enum class Reversal : std::uint8_t { kPatch, kDepthwise, kMaxPool };

// Two vectors at a time, which halves the bookkeeping and hides the latency of the sum.
template <Reversal Kind, typename Value>
HWY_NOINLINE void SpreadAs(const SpreadTask& task, int first, int end) {
  const Window window = task.window;
  const int source_pitch = task.source_pitch;
  const bool accumulate = task.accumulate;
  const auto* source = static_cast<const Value*>(task.source);
  const auto* choices = static_cast<const Value*>(task.choices);
  const auto* gates = static_cast<const Value*>(task.gate);
  for (Position at(first, window.input_side); at.pixel < end; at.Advance()) {
    const int pixel = at.pixel;
    Links links;
    FindReaders(window, at, links);
    Value* target = PixelOf(static_cast<Value*>(task.target), pixel, window.pitch);
    for (int pair = 0; pair < window.pitch; pair += 2 * kLanes) {
      Vector sums[2] = {Splat(0), Splat(0)};
      for (int i = 0; i < links.count; ++i) {
        const Value* from = PixelOf(source, links.pixels[i], source_pitch);
        OCULAX_UNROLL for (int v = 0; v < 2; ++v) {
          const int c = pair + (v * kLanes);
          if constexpr (Kind == Reversal::kDepthwise) {
            sums[v] = hn::MulAdd(Read(from + c),
                                 Read(PixelOf(window.depthwise, links.taps[i], window.pitch) + c),
                                 sums[v]);
          } else if constexpr (Kind == Reversal::kMaxPool) {
            const auto chosen = hn::Eq(Read(PixelOf(choices, links.pixels[i], source_pitch) + c),
                                       Splat(static_cast<float>(links.taps[i])));
            sums[v] = hn::Add(sums[v], hn::IfThenElseZero(chosen, Read(from + c)));
          } else {
            sums[v] = hn::Add(sums[v], Read(PixelOf(from, links.taps[i], window.pitch) + c));
          }
        }
      }
      if (window.pitch < kLanes) {  // The image, which has one reader and no gate.
        WriteFirst(sums[0], window.pitch, target);
        break;
      }
      OCULAX_UNROLL for (int v = 0; v < 2; ++v) {
        const int c = pair + (v * kLanes);
        if (gates != nullptr)
          sums[v] = hn::IfThenElseZero(
              hn::Gt(Read(PixelOf(gates, pixel, window.pitch) + c), Splat(0)), sums[v]);
        Write(accumulate ? hn::Add(sums[v], Read(target + c)) : sums[v], target + c);
      }
    }
  }
}

template <typename Value>
void Spread(const SpreadTask& task, int first, int end) {
  if (task.choices != nullptr) return SpreadAs<Reversal::kMaxPool, Value>(task, first, end);
  if (task.window.depthwise != nullptr)
    return SpreadAs<Reversal::kDepthwise, Value>(task, first, end);
  SpreadAs<Reversal::kPatch, Value>(task, first, end);
}

}  // namespace oculax::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
