#include "models/network/model_file.h"

#include <cstring>

#include "core/error.h"
#include "core/machine.h"
#include "core/zip_archive.h"
#include "models/network/head_weights.h"
#include "models/onnx/onnx_file.h"

namespace oculax {

std::string ModelFingerprint(const Card& card, const Weights& weights) {
  return Sha256(ToSafetensors(weights, Storage::kFloat32, {{"card", ArithmeticText(card)}}));
}

bool IsTorchScript(std::string_view model) { return ZipArchive::IsZip(model); }

std::string ReadForeignModel(const std::filesystem::path& path) {
  std::string bytes = ReadFile(path, kMaxModelBytes);
  if (IsTorchScript(bytes)) return bytes;
  return WithExternalData(bytes, absolute(path).parent_path());
}

ModelFile ModelFile::Open(const std::filesystem::path& path) {
  std::string bytes = ReadFile(path, kMaxModelBytes);
  try {
    return ModelFile(std::move(bytes));
  } catch (const Error& error) {
    throw Error(Code::kFailed, "{} is not a usable fundus model. {}", path.string(), error.what());
  }
}

ModelFile::ModelFile(std::string bytes) : bytes_(std::move(bytes)) {
  std::optional<std::string> json;
  if (IsTorchScript(bytes_)) {
    const ZipArchive archive(bytes_);
    folder_ = archive.FirstName();
    folder_.erase(folder_.find('/') + 1);
    json = archive.Read(folder_ + "extra/" + kCardFileName, 16 * kMiB);
  } else {
    json = CardInOnnx(bytes_);
  }
  if (!json) throw Error(Code::kFailed, "It has no card. Give it one with `oculax model wrap`.");
  card_ = ParseCard(*json);
  if (card_.known_answer.empty() || (!IsTorchScript(bytes_) && !card_.IsForeign())) {
    throw Error(Code::kFailed, "Its card was not written by oculax. Use `oculax model wrap`.");
  }
}

std::string ModelFile::ReadCompressed() const {
  if (!card_.compression) return "";
  auto bytes = ZipArchive(bytes_).Read(folder_ + "extra/" + kCompressedFileName, kMaxModelBytes);
  if (!bytes)
    throw Error(Code::kFailed, "The model file is damaged: its compressed network is missing.");
  return std::move(*bytes);
}

Weights ModelFile::ReadWeights() const {
  if (card_.IsForeign()) return {};
  Weights weights;
  std::vector<Weights::value_type*> tensors;
  for (const auto& [name, shape] : ModelWeightShapes(card_.graph, card_.covariates.order.size()))
    tensors.push_back(&*weights.emplace(name, Tensor{.shape = shape}).first);
  ParallelFor(tensors.size(), [&](std::size_t i) {
    auto& [name, tensor] = *tensors[i];
    const auto record = card_.tensor_records.find(name);
    const auto data = record == card_.tensor_records.end()
                          ? std::nullopt
                          : ZipArchive(bytes_).Read(folder_ + record->second, kMaxModelBytes);
    tensor.values.resize(ElementCount(tensor.shape));
    if (!data || data->size() != tensor.values.size() * sizeof(float)) {
      throw Error(Code::kFailed,
                  "The model file is damaged: the tensor {} is not where its card says.", name);
    }
    std::memcpy(tensor.values.data(), data->data(), data->size());
  });
  return weights;
}

std::string ModelFile::Deflated() const {
  return ZipArchive(bytes_).Deflating(folder_ + "data/", kMaxModelBytes);
}

}  // namespace oculax
