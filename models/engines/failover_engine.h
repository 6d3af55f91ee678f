#pragma once

#include <functional>
#include <memory>

#include "core/error.h"
#include "models/engines/engine.h"

namespace oculax {

// Runs on `first` until its device faults, then repeats that call, and all later ones, on the
// engine that `replace` makes. A CUDA context does not recover from a fault, so there is no way
// back.
std::unique_ptr<Engine> WithFailover(
    std::unique_ptr<Engine> first,
    std::function<std::unique_ptr<Engine>(const Error& fault)> replace);

}  // namespace oculax
