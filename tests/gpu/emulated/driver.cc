// Preloaded, this makes a CPU build take the emulated device for a GPU. It also stands in for the
// driver, as far as tests/gpu/driver.h needs.

#include "models/engines/torchscript/torch_engines.h"
#include "tests/gpu/emulated/device.h"

std::optional<std::string> oculax::TorchCudaProblem() { return std::nullopt; }

using namespace oculax::emulated;

extern "C" {

int cuInit() { return 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuCtxSynchronize() { return Health(); }

// A block is known by its size, since nothing is stored in it.
int cuMemAlloc_v2(std::ptrdiff_t* block, std::ptrdiff_t bytes) {
  if (Reserve(bytes) != cudaSuccess) return cudaErrorMemoryAllocation;
  *block = bytes;
  return 0;
}
int cuMemFree_v2(std::ptrdiff_t block) { return Reserve(-block); }

// The only kernel that comes this way traps.
int cuModuleLoadData() { return 0; }
int cuModuleGetFunction() { return 0; }
int cuLaunchKernel() {
  Break();
  return 0;
}
}
