#include <dlfcn.h>

#include "core/error.h"
#include "core/log.h"
#include "models/engines/cuda/cuda_engine.h"
#include "models/engines/onnx_runtime/onnx_engine.h"
#include "models/engines/torchscript/torch_engines.h"

namespace oculax {
namespace {

// What the function `entry` of one of our libraries returns.
template <typename T>
T* Load(const char* library, const char* entry, const char* dependency) {
  void* const loaded = dlopen(library, RTLD_NOW);
  if (loaded == nullptr) {
    throw Error(Code::kFailed, "This needs {}, which a serving-only install lacks: {}.", dependency,
                dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
  }
  return reinterpret_cast<T* (*)()>(dlsym(loaded, entry))();
}

}  // namespace

const TorchLibrary& Torch() {
  static const auto* const library =
      Load<const TorchLibrary>("liboculax_torch.so", "OculaxTorchLibrary", "LibTorch");
  return *library;
}

std::unique_ptr<Engine> MakeOnnxEngine(std::string_view model, const Card& card) {
  static auto* const make =
      Load<OnnxEngineMaker>("liboculax_onnx.so", "OculaxOnnxEngineMaker", "ONNX Runtime");
  return make(model, card);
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
