// Loads and stores of maps, and the pixels under a window.

// Highway compiles this file once for each instruction set.
#if defined(OCULAX_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCULAX_CPU_VECTORS_INL_H
#undef OCULAX_CPU_VECTORS_INL_H
#else
#define OCULAX_CPU_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

#include "models/engines/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace oculax::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int kLanes = HWY_LANES(float);
constexpr int kCacheLine = 64;
constexpr int kPrefetchBytes = 2048;
constexpr float kLowest = std::numeric_limits<float>::lowest();

HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }

HWY_INLINE Vector Read(const float* at) { return hn::LoadU(Floats(), at); }
HWY_INLINE Vector Read(const hwy::float16_t* at) {
  return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<hwy::float16_t, Floats>(), at));
}

HWY_INLINE void Write(Vector values, float* at) { hn::StoreU(values, Floats(), at); }
HWY_INLINE void Write(Vector values, hwy::float16_t* at) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  hn::StoreU(hn::DemoteTo(halves, values), halves, at);
}

// For the image, whose three channels do not fill a vector.
template <typename Value>
HWY_INLINE void WriteFirst(Vector values, int count, Value* at) {
  Value whole[kLanes];
  Write(values, whole);
  for (int i = 0; i < count; ++i) at[i] = whole[i];
}

template <typename Value>
HWY_INLINE Value* PixelOf(Value* map, int pixel, int pitch) {
  return map + (static_cast<std::ptrdiff_t>(pixel) * pitch);
}

// Walks a square map's pixels without a division for each.
struct Position {
  HWY_INLINE Position(int first, int map_side)
      : pixel(first), y(first / map_side), x(first % map_side), side(map_side) {}

  HWY_INLINE void Advance(int count = 1) {
    pixel += count;
    x += count;
    if (x == side) x = 0, ++y;
  }

  int pixel;
  int y;
  int x;
  int side;
};

// `outside` if the pixel is in the padding.
template <typename Value>
HWY_INLINE const Value* InputPixel(const Window& window, const Value* map, int y, int x,
                                   const Value* outside) {
  const bool inside = y >= 0 && y < window.input_side && x >= 0 && x < window.input_side;
  return inside ? PixelOf(map, (y * window.input_side) + x, window.pitch) : outside;
}

}  // namespace oculax::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
