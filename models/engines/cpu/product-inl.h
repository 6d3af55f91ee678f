// A layer's matrix product, with its bias, residual and ReLU applied before anything is stored.

// Highway compiles this file once for each instruction set.
#if defined(OCULAX_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCULAX_CPU_PRODUCT_INL_H
#undef OCULAX_CPU_PRODUCT_INL_H
#else
#define OCULAX_CPU_PRODUCT_INL_H
#endif

#include <hwy/highway.h>

#include <hwy/cache_control.h>

#include "models/engines/cpu/patches-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oculax::cpu::HWY_NAMESPACE {

// With six rows, this fills the registers: 24 of 32, or 12 of 16.
constexpr int kPanelVectors = HWY_MAX_BYTES >= 64 ? 4 : 2;

// Every step multiplies one 32-bit lane of a patch, broadcast, by vectors of 32-bit lanes of
// weights.
template <typename Element>
using Lane = std::conditional_t<std::is_same_v<Element, float>, float, std::int32_t>;

using Words = hn::Vec<hn::RebindToSigned<Floats>>;

// GCC copies a sum between registers at every step unless it has the instruction's own lane type.
using FloatSum = float __attribute__((vector_size(4 * kLanes)));
using WordSum = std::int32_t __attribute__((vector_size(4 * kLanes)));

HWY_INLINE Words AsWords(WordSum sum) {
  return Words{reinterpret_cast<decltype(Words().raw)>(sum)};
}

HWY_INLINE FloatSum MultiplyAdd(Vector patch, Vector weights, FloatSum sum) {
  return hn::MulAdd(patch, weights, Vector{sum}).raw;
}

HWY_INLINE WordSum MultiplyAdd(Words patch, Words weights, WordSum sum) {
  const hn::RebindToSigned<Floats> words;
  const hn::Repartition<Level, Floats> levels;
#if HWY_TARGET <= HWY_AVX3_DL
  const auto bytes = hn::BitCast(hn::Repartition<std::int8_t, Floats>(), weights);
  return reinterpret_cast<WordSum>(
      hn::SumOfMulQuadAccumulate(words, hn::BitCast(levels, patch), bytes, AsWords(sum)).raw);
#else
  sum += reinterpret_cast<WordSum>(
      hn::WidenMulPairwiseAdd(words, hn::BitCast(levels, patch), hn::BitCast(levels, weights)).raw);
  return sum;
#endif
}

struct Block {
  int tile_start;  // The tile's first pixel.
  int row;         // Within the tile.
  int rows;
  int column;
  // Weights come from memory, so each block fetches a part of the next panel as it runs.
  const char* prefetch;
  int prefetch_step;
};

template <int Rows, int Vectors, typename Value, typename Element>
HWY_NOINLINE void MultiplyBlock(const ProductTask& task, const Patches<Element>& patches,
                                const Block& block) {
  using Tag = hn::Rebind<Lane<Element>, Floats>;
  const PackedMatrix& matrix = *task.matrix;
  const std::ptrdiff_t steps = patches.depth * sizeof(Element) / 4;
  const auto* left = reinterpret_cast<const Lane<Element>*>(patches.rows) + (block.row * steps);
  const auto* right =
      static_cast<const Lane<Element>*>(matrix.panels.data()) + (block.column * steps);
  const char* prefetch = block.prefetch;

  const int columns = matrix.columns;
  const std::ptrdiff_t start =
      (static_cast<std::ptrdiff_t>(block.tile_start + block.row) * columns) + block.column;
  const Value* residual =
      task.residual != nullptr ? static_cast<const Value*>(task.residual) + start : nullptr;
  Value* output = static_cast<Value*>(task.output) + start;
  // These lines arrive while the products run, and not while the sums wait to be stored.
  OCULAX_UNROLL for (int r = 0; r < Rows; ++r) {
    OCULAX_UNROLL for (int c = 0; c < Vectors * kLanes; c += kCacheLine / sizeof(Value)) {
      __builtin_prefetch(PixelOf(output, r, columns) + c);
      if (residual != nullptr) __builtin_prefetch(PixelOf(residual, r, columns) + c);
    }
  }

  using Sum = std::conditional_t<Patches<Element>::kRounded, WordSum, FloatSum>;
  Sum sums[Rows][Vectors];
  OCULAX_UNROLL for (int r = 0; r < Rows; ++r) {
    OCULAX_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = Sum{};
  }
  const auto* const end = left + steps;
  do {
    hn::Vec<Tag> weights[Vectors];
    OCULAX_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] =
        hn::Load(Tag(), PixelOf(right, v, kLanes));
    __builtin_prefetch(prefetch, 0, 2);
    OCULAX_UNROLL for (int r = 0; r < Rows; ++r) {
      Lane<Element> lane;
      hwy::CopyBytes<4>(left + (r * steps), &lane);
      const auto patch = hn::Set(Tag(), lane);
      OCULAX_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] =
          MultiplyAdd(patch, weights[v], sums[r][v]);
    }
    right = PixelOf(right, Vectors, kLanes);
    prefetch += block.prefetch_step;
  } while (++left != end);

  const float* bias = matrix.bias.data() + block.column;
  const float* scales = matrix.scales.data() + block.column;
  const float* weight_sums = matrix.sums.data() + block.column;
  const Vector floor = Splat(task.relu_after ? 0 : kLowest);
  const int rows = block.rows;
  OCULAX_UNROLL for (int r = 0; r < Rows; ++r) {
    if (r >= rows) break;
    OCULAX_UNROLL for (int v = 0; v < Vectors; ++v) {
      const int c = v * kLanes;
      Vector value = Read(bias + c);
      if constexpr (Patches<Element>::kRounded) {
        value = hn::MulAdd(Splat(patches.lows[block.row + r]), Read(weight_sums + c), value);
        value = hn::MulAdd(hn::Mul(hn::ConvertTo(Floats(), AsWords(sums[r][v])),
                                   Splat(patches.steps[block.row + r])),
                           Read(scales + c), value);
      } else {
        value = hn::Add(value, Vector{sums[r][v]});
      }
      if (residual != nullptr) value = hn::Add(value, Read(PixelOf(residual, r, columns) + c));
      Write(hn::Max(floor, value), PixelOf(output, r, columns) + c);
    }
  }
}

template <typename Value, typename Element>
HWY_INLINE void ProductIn(const ProductTask& task, int first, int end, const Scratch& scratch) {
  const PackedMatrix& matrix = *task.matrix;
  Patches<Element> patches;
  patches.rows = static_cast<Element*>(scratch.patches.data());
  patches.depth = matrix.depth;
  if (task.window.depthwise == nullptr) {
    PlainPatches<Value>(task, first, end, scratch, patches);
  } else if (task.relu_before) {
    DepthwisePatches<true, Value>(task, first, end, scratch, patches);
  } else {
    DepthwisePatches<false, Value>(task, first, end, scratch, patches);
  }

  // Without VNNI each product needs a register of its own before it is added.
  constexpr int kRows = Patches<Element>::kRounded && !kHasVnni ? 4 : kBlockPixels;
  constexpr int kPanel = kPanelVectors * kLanes;
  const int blocks = (end - first + kRows - 1) / kRows;
  const auto column_bytes = static_cast<std::ptrdiff_t>(matrix.depth * sizeof(Element));
  Block block{.tile_start = first,
              .prefetch_step = std::min(kCacheLine, ((4 * kPanel) + blocks - 1) / blocks)};
  for (block.column = 0; block.column < matrix.columns; block.column += kPanel) {
    block.prefetch = static_cast<const char*>(matrix.panels.data()) +
                     ((block.column + kPanel) % matrix.columns * column_bytes);
    for (block.row = 0; block.row < end - first; block.row += kRows) {
      block.rows = std::min(kRows, end - first - block.row);
      if (block.column + kPanel > matrix.columns) {
        MultiplyBlock<kRows, 2, Value>(task, patches, block);
      } else if (block.rows <= 2) {
        MultiplyBlock<2, kPanelVectors, Value>(task, patches, block);
      } else {
        MultiplyBlock<kRows, kPanelVectors, Value>(task, patches, block);
      }
      block.prefetch += block.prefetch_step * column_bytes / 4;
    }
  }
}

template <typename Value>
void Product(const ProductTask& task, int first, int end, const Scratch& scratch) {
  if constexpr (!std::is_same_v<Value, float>) {
    if (task.matrix->integer) return ProductIn<Value, Level>(task, first, end, scratch);
  }
  ProductIn<Value, float>(task, first, end, scratch);
}

}  // namespace oculax::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
