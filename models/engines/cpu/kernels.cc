#include "models/engines/cpu/kernels.h"

// Newer sets add nothing that these kernels use, and older ones run TorchScript.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#define HWY_TARGET_INCLUDE "models/engines/cpu/kernels.cc"
// Loops over arrays of vectors must unroll, or the arrays would live in memory.
#define OCULAX_UNROLL _Pragma("GCC unroll 16")

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET <= HWY_AVX2

#include "models/engines/cpu/product-inl.h"
#include "models/engines/cpu/windows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oculax::cpu::HWY_NAMESPACE {

template <typename From, typename To>
void Convert(const From* from, std::size_t count, To* to) {
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Write(Read(from + i), to + i);
  for (; i < count; ++i) to[i] = hwy::ConvertScalarTo<To>(from[i]);
}

template <typename Value>
void Store(const float* values, std::size_t count, void* map) {
  Convert(values, count, static_cast<Value*>(map));
}

template <typename Value>
void Load(const void* map, std::size_t count, float* values) {
  Convert(static_cast<const Value*>(map), count, values);
}

template <typename Value>
Kernels KernelsOn(const char* instruction_set) {
  return {.instruction_set = instruction_set,
          .layout = {.panel_columns = kPanelVectors * kLanes, .integer_group = 4 / sizeof(Level)},
          .value_bytes = sizeof(Value),
          .product = Product<Value>,
          .max_pool = MaxPool<Value>,
          .spread = Spread<Value>,
          .store = Store<Value>,
          .load = Load<Value>};
}

Kernels KernelsFor(Precision precision, const char* instruction_set) {
  return precision == Precision::kFull ? KernelsOn<float>(instruction_set)
                                       : KernelsOn<hwy::float16_t>(instruction_set);
}

}  // namespace oculax::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE
#include <hwy/targets.h>

namespace oculax {

bool CpuEngineRunsHere() { return (hwy::SupportedTargets() & HWY_AVX2) != 0; }

cpu::Kernels cpu::ChooseKernels(Precision precision, InstructionSet limit) {
  const auto usable = [&](InstructionSet set, std::int64_t target) {
    return set <= limit && (hwy::SupportedTargets() & target) != 0;
  };
  if (usable(InstructionSet::kAvx512Vnni, HWY_AVX3_DL))
    return N_AVX3_DL::KernelsFor(precision, "avx512-vnni");
  if (usable(InstructionSet::kAvx512, HWY_AVX3)) return N_AVX3::KernelsFor(precision, "avx512");
  return N_AVX2::KernelsFor(precision, "avx2");
}

}  // namespace oculax
#endif
