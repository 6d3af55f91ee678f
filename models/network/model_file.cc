#include "models/network/model_file.h"

#include <cstring>

#include "core/error.h"
#include "core/machine.h"
#include "core/zip_archive.h"
#include "models/network/head_weights.h"

namespace oculax {

std::string ModelFingerprint(const Card& card, const Weights& weights) {
  return Sha256(ToSafetensors(weights, Storage::kFloat32, {{"card", ArithmeticText(card)}}));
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
  if (!ZipArchive::IsZip(bytes_)) throw Error(Code::kFailed, "It is not a TorchScript file.");
  const ZipArchive archive(bytes_);
  folder_ = archive.FirstName();
  folder_.erase(folder_.find('/') + 1);
  const std::optional<std::string> json =
      archive.Read(folder_ + "extra/" + kCardFileName, 16 * kMiB);
  if (!json) throw Error(Code::kFailed, "It has no card. Give it one with `oculax model wrap`.");
  card_ = ParseCard(*json);
  if (card_.known_answer.empty()) {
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
