#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "models/network/model_file.h"

namespace oculax {

// A model of one of our backbones. Tensors that it does not need, such as an ImageNet
// classifier, are dropped.
// With `photos`, it measures the shortcuts, and compresses the network. Without, it keeps the
// card's measurement only if that was made on this very model. So too its validation, unless the
// fingerprint there is empty, which vouches for this one.
// `compressed` is an earlier compressed network, which is kept on the same terms.
ModelFile ExportModel(Card given, Weights tensors,
                      const std::vector<std::filesystem::path>& photos = {},
                      std::string compressed = "");

// Someone else's TorchScript or ONNX regressor with a card. Runs it, to record its known answer.
// With `photos`, it measures reduced decoding, which is the only shortcut open to such a model.
ModelFile WrapForeignModel(Card card, const std::string& module,
                           const std::vector<std::filesystem::path>& photos = {});

// The full network and its head, in fp32. Like the TorchScript code, it gives the length alone.
std::string ToOnnx(const ModelFile& file);

}  // namespace oculax
