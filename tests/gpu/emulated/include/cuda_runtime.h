#pragma once

// What nvcc gives a kernel, and the code that launches one.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <functional>

#define __host__
#define __device__
#define __global__
#define __shared__
#define __launch_bounds__(...)

struct dim3 {
  constexpr dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1) noexcept
      : x(across), y(down), z(deep) {}
  unsigned x, y, z;
};
extern dim3 threadIdx, blockIdx, blockDim;

bool __syncthreads_or(bool vote);
inline void __syncthreads() { __syncthreads_or(false); }
unsigned __shfl_sync(unsigned lanes, unsigned value, int lane);
inline void atomicAdd(int* sum, int value) { *sum += value; }  // Threads take turns.
inline int min(int a, int b) { return std::min(a, b); }
inline int max(int a, int b) { return std::max(a, b); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned order) {
  const std::uint64_t bytes = low | (std::uint64_t{high} << 32);
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= ((bytes >> (8 * ((order >> (4 * i)) & 7))) & 255) << (8 * i);
  return result;
}

inline unsigned __vcmpeq4(unsigned a, unsigned b) {
  unsigned result = 0;
  for (unsigned byte = 255; byte != 0; byte <<= 8) result |= ((a ^ b) & byte) == 0 ? byte : 0;
  return result;
}

struct cudaFuncAttributes {
  int ptxVersion;
};
template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel /*kernel*/) {
  attributes->ptxVersion = 90;
  return cudaSuccess;
}

constexpr int cudaLaunchAttributeProgrammaticStreamSerialization = 6;
struct cudaLaunchAttribute {
  int id;
  struct {
    int programmaticStreamSerializationAllowed;
  } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace oculax::emulated {

void* SharedMemory();
cudaError_t Launch(const cudaLaunchConfig_t& launch, std::function<void()> thread);

}  // namespace oculax::emulated

template <typename Task>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* launch, void (*kernel)(Task), Task task) {
  static_assert(sizeof(Task) <= 4096, "A kernel's parameters hold no more.");
  return oculax::emulated::Launch(*launch, [=] { kernel(task); });
}
