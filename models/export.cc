#include "models/export.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "models/compression.h"
#include "models/engines/known_answer.h"
#include "models/engines/onnx_runtime/onnx_engine.h"
#include "models/engines/torchscript/torch_engines.h"
#include "models/network/head_weights.h"
#include "models/onnx/head_nodes.h"
#include "models/onnx/onnx_file.h"

namespace oculax {
namespace {

constexpr double kRepeatableMm = 1e-4;

void KeepValidationIfOwn(Card& card, const Weights& weights) {
  if (!card.validation) return;
  // The intervals too, since a measured length is judged by them.
  std::string fingerprint = ModelFingerprint(card, weights);
  for (const auto& [level, mm] : card.residuals)
    fingerprint = Sha256(std::format("{} {} {}", fingerprint, level, mm));
  if (card.validation->fingerprint.empty()) card.validation->fingerprint = fingerprint;
  if (card.validation->fingerprint == fingerprint) return;
  LogWarning("The card's validation is of another model, and is dropped. Check its evidence too.");
  card.validation.reset();
}

std::vector<float> ReferenceAnswer(const Regressor& regressor) {
  return KnownAnswer(*Torch().make_reference_engine(regressor.card, regressor.weights),
                     regressor.card);
}

void RequireMillimetres(const std::vector<Probe>& probes) {
  const auto is_length = [](const Probe& probe) {
    return kMeasurableLengthMm.Contains(probe.exact_mm);
  };
  if (probes.empty() || std::ranges::any_of(probes, is_length)) return;
  throw Error(Code::kFailed,
              "The model gives numbers such as {:.3g}, which are no lengths in mm. The card's "
              "calibration can scale them.",
              probes[0].exact_mm);
}

// Measures them, or keeps the card's figures if they are of this very model. Returns the compressed
// network to store, if any.
std::string SettleShortcuts(Regressor& model, const std::vector<std::filesystem::path>& photos,
                            std::string compressed) {
  Card& card = model.card;
  const std::string fingerprint = ModelFingerprint(card, model.weights);
  const auto with_compressed = [&] { return Sha256(fingerprint + compressed); };
  if (!photos.empty()) {
    std::vector<Probe> probes = ProbesOf(OnCpuEngine(model, Precision::kFull), photos);
    card.shortcuts = MeasureShifts(OnCpuEngine(model, Precision::kReduced), probes);
    card.shortcuts->fingerprint = fingerprint;
    card.compression.reset();
    if (std::optional<Compressed> found = Compress(model, std::move(probes), compressed)) {
      compressed = std::move(found->safetensors);
      card.compression.emplace(found->measured).shifts.fingerprint = with_compressed();
    }
  }
  if (card.shortcuts && card.shortcuts->fingerprint != fingerprint) card.shortcuts.reset();
  if (card.compression && card.compression->shifts.fingerprint != with_compressed())
    card.compression.reset();
  if (!card.compression) return "";
  card.compression->known_answer = ReferenceAnswer(CompressedRegressor(card, compressed));
  // The compressed head does not remember the average photo.
  card.age_sex_mm = Head(card, model.weights).age_sex_mm();
  return compressed;
}

}  // namespace

ModelFile ExportModel(Card given, Weights tensors, const std::vector<std::filesystem::path>& photos,
                      std::string compressed) {
  Regressor model{.card = std::move(given)};
  auto& [card, weights] = model;
  card.graph = BackboneNamed(card.backbone).graph;
  weights = SelectWeights(std::move(tensors),
                          ModelWeightShapes(card.graph, card.covariates.order.size()));
  card.known_answer = ReferenceAnswer(model);
  KeepValidationIfOwn(card, weights);
  compressed = SettleShortcuts(model, photos, std::move(compressed));
  card.tensor_records.clear();
  for (const auto& [name, tensor] : weights)
    card.tensor_records.emplace(name, std::format("data/{}", card.tensor_records.size()));
  ModelFile file(Torch().script_archive(card, weights, compressed));
  // LibTorch does not promise the order of its entries.
  if (file.ReadWeights() != weights)
    throw Error(Code::kFailed, "LibTorch did not store the tensors in the order given.");
  return file;
}

ModelFile WrapForeignModel(Card card, const std::string& module,
                           const std::vector<std::filesystem::path>& photos) {
  if (!card.IsForeign())
    throw Error(Code::kFailed, "A wrapped module's card must have the backbone \"{}\".",
                kForeignBackbone);
  card.shortcuts.reset();
  card.compression.reset();
  const bool scripted = IsTorchScript(module);
  const FundusModel model{
      .card = card,
      .head = Head(card, {}),
      .engine = scripted ? Torch().make_torchscript_engine(module, card, Device::kCpu)
                         : MakeOnnxEngine(module, card)};
  card.known_answer = KnownAnswer(*model.engine, card);
  if (std::abs(KnownAnswer(*model.engine, card)[0] - card.known_answer[0]) > kRepeatableMm) {
    throw Error(
        Code::kFailed,
        "The model gives one photo a different length each time. Export it in evaluation mode.");
  }
  if (!photos.empty()) {
    const std::vector<Probe> probes = ProbesOf(model, photos);
    if (card.EstimatesLength()) RequireMillimetres(probes);
    card.shortcuts = MeasureShifts(model, probes);
  }
  KeepValidationIfOwn(
      card,
      {{"known_answer", {.shape = {std::ssize(card.known_answer)}, .values = card.known_answer}}});
  return ModelFile(scripted ? Torch().archive_with_card(module, card)
                            : OnnxWithCard(module, CardJson(card, CardDetail::kWithExportFields)));
}

std::string ToOnnx(const ModelFile& file) {
  const Card& card = file.card();
  const Weights weights = file.ReadWeights();
  OnnxWriter writer;
  const auto image = writer.Input("image", {3, card.input.size, card.input.size});
  WriteHead(card, weights, Torch().write_onnx_features(card.graph, weights, image, writer), writer);
  return writer.Finish(card.target, {kSourceCardKey, CardJson(card, CardDetail::kForPeople)});
}

}  // namespace oculax
