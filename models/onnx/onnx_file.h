#pragma once

// ONNX files as containers. Nothing here runs a model.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace oculax {

// In the metadata of an export: the card of the model that it came from.
constexpr const char* kSourceCardKey = "oculax.source";

// `bytes`, with the tensors that it keeps in other files brought inside. Refuses any such file that
// is not under `folder`.
std::string WithExternalData(std::string_view bytes, const std::filesystem::path& folder);

std::string OnnxWithCard(std::string_view bytes, const std::string& card_json);

// Nothing if it has no card. Refuses a file that is not whole in itself, since its hash must cover
// its weights.
std::optional<std::string> CardInOnnx(std::string_view bytes);

}  // namespace oculax
