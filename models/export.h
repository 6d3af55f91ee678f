#pragma once

#include <string>

#include "models/network/model_file.h"

namespace oculax {

// A model of one of our backbones. Tensors that it does not need, such as an ImageNet
// classifier, are dropped.
ModelFile ExportModel(Card card, Weights weights);

// Someone else's TorchScript regressor with a card. Runs its code once, to record its known answer.
ModelFile WrapForeignModel(Card card, const std::string& archive);

}  // namespace oculax
