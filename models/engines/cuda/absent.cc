// The CUDA library of a build without CUDA.

#include "core/error.h"
#include "models/engines/cuda/cuda_engine.h"

namespace oculax {

bool IsCudaBuild() { return false; }

std::optional<std::string> CudaEngineProblem() {
  return "this build has no CUDA engine; build with CUDA=1";
}

std::unique_ptr<Engine> MakeCudaEngine(const Card& /*card*/, const Weights& /*weights*/,
                                       const CudaTuning& /*tuning*/) {
  throw Error(Code::kDeviceFault, "CUDA cannot be used: {}.", *CudaEngineProblem());
}

std::unique_ptr<JpegOffload> MakeCudaJpegDecoder() { return nullptr; }

}  // namespace oculax
