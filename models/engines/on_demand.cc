#include <dlfcn.h>

#include "core/error.h"
#include "core/log.h"
#include "models/engines/cuda/cuda_engine.h"
#include "models/engines/torchscript/torch_engines.h"

namespace oculax {

const TorchLibrary& Torch() {
  static const TorchLibrary* const library = [] {
    void* const loaded = dlopen("liboculax_torch.so", RTLD_NOW);
    if (loaded == nullptr) {
      throw Error(Code::kFailed, "This needs LibTorch, which a serving-only install lacks: {}.",
                  dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
    }
    return reinterpret_cast<const TorchLibrary* (*)()>(dlsym(loaded, "OculaxTorchLibrary"))();
  }();
  return *library;
}

Device ChooseDevice(DeviceChoice choice) {
  if (choice == DeviceChoice::kCpu) return Device::kCpu;
  const std::optional<std::string> problem =
      IsCudaBuild() ? Torch().cuda_problem() : "this build has no CUDA support; build with CUDA=1";
  if (problem && choice == DeviceChoice::kCuda)
    throw Error(Code::kDeviceFault, "CUDA cannot be used: {}.", *problem);
  if (problem) LogInfo("Using the CPU: {}.", *problem);
  return problem ? Device::kCpu : Device::kCuda;
}

}  // namespace oculax
