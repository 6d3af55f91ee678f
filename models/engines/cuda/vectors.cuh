#pragma once

// What every kernel shares: eight channels as one value, the sink, and launching.
//
// Arrays here are indexed only in unrolled loops, which keeps them in registers. Loads are plain
// ones: the read-only cache may be read before AwaitInputs().

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstring>

#include "models/engines/cuda/instructions.cuh"
#include "models/engines/cuda/kernels.h"

namespace oculax::cuda {

struct alignas(16) Vector {
  unsigned words[4];
};

__host__ __device__ constexpr int Ceiling(int count, int part) { return (count + part - 1) / part; }

__device__ inline int ThreadAlongX() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline __half2 Pair(unsigned word) {
  __half2_raw raw;
  memcpy(&raw, &word, sizeof word);
  return raw;
}

__device__ inline unsigned Word(__half2 pair) {
  const __half2_raw raw = pair;
  unsigned word;
  memcpy(&word, &raw, sizeof word);
  return word;
}

__device__ inline float ToFloat(Half value) { return __half2float(__ushort_as_half(value)); }

// `index` counts vectors.
__device__ inline Vector Load(const Half* map, int index) {
  return reinterpret_cast<const Vector*>(map)[index];
}
__device__ inline void Store(Half* map, int index, const Vector& value) {
  reinterpret_cast<Vector*>(map)[index] = value;
}

__device__ inline void Add(Vector& sum, const Vector& value) {
#pragma unroll
  for (int w = 0; w < 4; ++w)
    sum.words[w] = Word(__hadd2(Pair(sum.words[w]), Pair(value.words[w])));
}

// A NaN passes, so that an overflow shows in the result.
__device__ inline void Rectify(Vector& value) {
#pragma unroll
  for (unsigned& word : value.words) word = Word(__hmax2_nan(Pair(word), Pair(0)));
}

// In fp16, twice over: no maximum ever picks it.
constexpr unsigned kMinusInfinity = 0xFC00FC00;

__device__ inline Vector Lowest() {
  return {{kMinusInfinity, kMinusInfinity, kMinusInfinity, kMinusInfinity}};
}

// A NaN wins.
__device__ inline void Raise(Vector& best, const Vector& value) {
#pragma unroll
  for (int w = 0; w < 4; ++w)
    best.words[w] = Word(__hmax2_nan(Pair(best.words[w]), Pair(value.words[w])));
}

// Bit w is for the low half of word w, and bit 4 + w for its high half.
__device__ inline std::uint8_t SignsOf(const Vector& value) {
  unsigned bits = 0;
#pragma unroll
  for (int w = 0; w < 4; ++w) bits |= __hgt2_mask(Pair(value.words[w]), Pair(0)) & (0x100001U << w);
  return static_cast<std::uint8_t>(bits | (bits >> 16));
}

__device__ inline void Gate(Vector& value, unsigned signs) {
  const unsigned halves = signs | (signs << 12);
#pragma unroll
  for (int w = 0; w < 4; ++w) value.words[w] &= ((halves >> w) & 0x10001U) * 0xFFFFU;
}

// Drops the values whose index is negative. All loads come first, to be in flight together.
template <int Count>
__device__ inline void Emit(const Sink& sink, const int (&indices)[Count],
                            Vector (&values)[Count]) {
  if (sink.gate != nullptr) {
#pragma unroll
    for (int i = 0; i < Count; ++i) Gate(values[i], indices[i] < 0 ? 0 : sink.gate[indices[i]]);
  }
  if (sink.addend != nullptr) {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      Add(values[i], indices[i] < 0 ? Vector{} : Load(sink.addend, indices[i]));
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (sink.relu) Rectify(values[i]);
    if (indices[i] >= 0) Store(sink.map, indices[i], values[i]);
  }
}

__device__ inline void Emit(const Sink& sink, int index, const Vector& value) {
  Vector values[] = {value};
  Emit(sink, {index}, values);
}

constexpr int kBlockThreads = 128;
// On one multiprocessor, for the large kernels: the most whose registers need not spill.
#if __CUDA_ARCH__ == 750
constexpr int kResidentBlocks = 2;
#else
constexpr int kResidentBlocks = 3;
#endif

// Blocks for `threads` threads along x.
inline dim3 GridOf(int threads, int y = 1, int z = 1) {
  return dim3(Ceiling(threads, kBlockThreads), y, z);
}

template <typename Task>
void Launch(const char* doing, void (*kernel)(Task), dim3 grid, const Task& task,
            const Stream& stream, std::size_t shared_bytes = 0, int threads = kBlockThreads) {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t launch{};
  launch.gridDim = grid;
  launch.blockDim = dim3(threads);
  launch.dynamicSmemBytes = shared_bytes;
  launch.stream = stream.get();
  launch.attrs = &early;
  launch.numAttrs = stream.early_launch() ? 1 : 0;
  Check(cudaLaunchKernelEx(&launch, kernel, task), doing);
}

}  // namespace oculax::cuda
