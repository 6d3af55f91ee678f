#include <ATen/Context.h>
#include <ATen/ops/ones.h>

#include "models/engines/torchscript/torch_engines.h"

namespace oculax {

std::optional<std::string> TorchCudaProblem() {
  try {
    if (!at::hasCUDA()) return "no CUDA device or driver was found";
    if (at::ones({2}, at::kCUDA).sum().item<float>() != 2)
      return "a test kernel gave a wrong result";
    return std::nullopt;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  }
}

}  // namespace oculax
