#pragma once

#include <memory>
#include <string_view>

#include "models/engines/engine.h"
#include "models/network/card.h"

namespace oculax {

// Runs a wrapped ONNX model on the CPU. Its one "feature" is the length, and it has no gradients.
using OnnxEngineMaker = std::unique_ptr<Engine>(std::string_view model, const Card& card);

// Loads ONNX Runtime on the first call. Fails in a serving-only install.
OnnxEngineMaker MakeOnnxEngine;

}  // namespace oculax
