#include "models/onnx/onnx_file.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "models/network/weights.h"
#include "models/onnx/model.pb.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCardKey = "oculax.card";

onnx::Model Parse(std::string_view bytes) {
  onnx::Model model;
  if (!model.ParseFromString(bytes) || !model.has_ir_version() || !model.has_graph())
    throw Error(Code::kFailed, "The file is neither TorchScript nor ONNX, or is cut short.");
  return model;
}

// Subgraphs, functions and attributes can all hold tensors, so this follows every field.
void ForEachExternal(google::protobuf::Message& message,
                     const std::function<void(onnx::Tensor&)>& visit) {
  if (auto* tensor = google::protobuf::DynamicCastMessage<onnx::Tensor>(&message)) {
    if (tensor->data_location() != 0) visit(*tensor);
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) ForEachExternal(*reflection.MutableMessage(&message, field), visit);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      ForEachExternal(*reflection.MutableRepeatedMessage(&message, field, i), visit);
  }
}

std::optional<std::string> ValueOf(const google::protobuf::RepeatedPtrField<onnx::Entry>& entries,
                                   std::string_view key) {
  const auto found = std::ranges::find(entries, key, &onnx::Entry::key);
  return found == entries.end() ? std::nullopt : std::optional(found->value());
}

// Links are followed first, since one could lead out of the folder.
fs::path FileUnder(const fs::path& folder, const std::string& location) {
  const fs::path root = fs::canonical(folder);
  fs::path file = fs::weakly_canonical(root / location);
  if (fs::path(location).is_absolute() || std::ranges::mismatch(root, file).in1 != root.end()) {
    throw Error(Code::kFailed,
                "The model keeps weights in {}, which is outside its folder. Export it again, or "
                "put the file itself beside it.",
                Quoted(location));
  }
  if (!is_regular_file(file))
    throw Error(Code::kFailed, "The model's weights should be in {}, beside it.", Quoted(location));
  return file;
}

std::string_view PartOf(std::string_view file, const onnx::Tensor& tensor) {
  const auto number = [&](const char* key, std::size_t otherwise, std::size_t most) {
    const std::string text =
        ValueOf(tensor.external_data(), key).value_or(std::to_string(otherwise));
    std::size_t value = SIZE_MAX;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (value > most)
      throw Error(Code::kFailed, "The file of weights is too short for {}.", Quoted(tensor.name()));
    return value;
  };
  file.remove_prefix(number("offset", 0, file.size()));
  return file.substr(0, number("length", file.size(), file.size()));
}

}  // namespace

std::string WithExternalData(std::string_view bytes, const fs::path& folder) {
  onnx::Model model = Parse(bytes);
  std::map<fs::path, std::string> files;
  std::size_t read = 0;
  std::size_t total = bytes.size();
  ForEachExternal(model, [&](onnx::Tensor& tensor) {
    const auto [file, fresh] = files.try_emplace(
        FileUnder(folder, ValueOf(tensor.external_data(), "location").value_or("")));
    if (fresh) read += (file->second = ReadFile(file->first, kMaxModelBytes)).size();
    const std::string_view part = PartOf(file->second, tensor);
    total += part.size();
    if (std::max(read, total) > kMaxModelBytes)
      throw Error(Code::kTooLarge, "The model is over the limit of {} MiB.", kMaxModelBytes / kMiB);
    tensor.set_raw_data(part);
    tensor.clear_external_data();
    tensor.clear_data_location();
  });
  return model.SerializeAsString();
}

std::string OnnxWithCard(std::string_view bytes, const std::string& card_json) {
  onnx::Model model = Parse(bytes);
  auto& entries = *model.mutable_metadata_props();
  const auto found = std::ranges::find(entries, kCardKey, &onnx::Entry::key);
  onnx::Entry& entry = found == entries.end() ? *entries.Add() : *found;
  entry.set_key(kCardKey);
  entry.set_value(card_json);
  return model.SerializeAsString();
}

std::optional<std::string> CardInOnnx(std::string_view bytes) {
  onnx::Model model = Parse(bytes);
  ForEachExternal(model, [](const onnx::Tensor&) {
    throw Error(Code::kFailed,
                "It keeps weights in another file. `oculax model wrap` brings them in.");
  });
  std::optional<std::string> card = ValueOf(model.metadata_props(), kCardKey);
  if (!card && ValueOf(model.metadata_props(), kSourceCardKey))
    throw Error(Code::kFailed,
                "It is an export for other programs. Serve the .pt file that it came from.");
  return card;
}

}  // namespace oculax
