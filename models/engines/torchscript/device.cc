#include "models/engines/device.h"

#include <ATen/Context.h>
#include <ATen/ops/ones.h>

#include "core/error.h"
#include "core/log.h"

namespace oculax {

std::optional<std::string> CudaProblem() {
  if (!at::detail::getCUDAHooks().isBuilt())
    return "this build has no CUDA support; build with CUDA=1";
  try {
    if (!at::hasCUDA()) return "no CUDA device or driver was found";
    if (at::ones({2}, at::kCUDA).sum().item<float>() != 2)
      return "a test kernel gave a wrong result";
    return std::nullopt;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  }
}

Device ChooseDevice(DeviceChoice choice) {
  if (choice == DeviceChoice::kCpu) return Device::kCpu;
  const std::optional<std::string> problem = CudaProblem();
  if (problem && choice == DeviceChoice::kCuda)
    throw Error(Code::kDeviceFault, "CUDA cannot be used: {}.", *problem);
  if (problem) LogInfo("Using the CPU: {}.", *problem);
  return problem ? Device::kCpu : Device::kCuda;
}

}  // namespace oculax
