#pragma once

// What the CUDA library offers the rest of oculax. No CUDA type shows here, and a build without
// CUDA has the same functions.

#include <memory>
#include <optional>
#include <string>

#include "models/engines/engine.h"
#include "models/network/card.h"
#include "models/network/weights.h"
#include "preprocessing/decode/jpeg_offload.h"

namespace oculax {

struct CudaTuning {
  // A batch runs in pieces on several streams, so that staging, copies and kernels overlap.
  int lanes = 3;
  int piece = 16;  // Photos. A power of two.
  int gradient_piece = 32;
  // Each of these only saves time. Turning them off shows whether one causes a fault.
  bool graphs = true;
  bool timed_choices = true;
  bool early_launch = true;
};

bool IsCudaBuild();

// Why the engine cannot run here, or nothing.
std::optional<std::string> CudaEngineProblem();

// fp16 with sums in fp32. The pieces shrink to fit the device's free memory; where one photo does
// not fit, that is a kDeviceFault.
std::unique_ptr<Engine> MakeCudaEngine(const Card& card, const Weights& weights,
                                       const CudaTuning& tuning = {});

// The device's hardware JPEG decoders, or null if it has none.
std::unique_ptr<JpegOffload> MakeCudaJpegDecoder();

}  // namespace oculax
