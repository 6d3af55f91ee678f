#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>

#include "models/engines/engine.h"

namespace oculax {

// From image [N, 3, H, W] and covariates [N, K], in fp32, to features [N, F].
using TensorFunction =
    std::function<at::Tensor(const at::Tensor& image, const at::Tensor& covariates)>;

// An Engine over two forms of one function: the fastest, and one that autograd can go back through.
std::unique_ptr<Engine> MakeAtenEngine(Engine::Traits traits, int size, TensorFunction fast,
                                       TensorFunction differentiable);

// The sentence in a LibTorch exception, without its stack and source listing.
std::string TorchMessage(const std::exception& error);

}  // namespace oculax
