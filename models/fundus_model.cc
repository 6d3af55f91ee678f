#include "models/fundus_model.h"

#include "core/log.h"
#include "models/engines/failover_engine.h"
#include "models/engines/known_answer.h"
#include "models/engines/torchscript/torch_engines.h"

namespace oculax {
namespace {

std::unique_ptr<Engine> CheckedEngine(const ModelFile& file, Device device) {
  std::unique_ptr<Engine> engine = MakeTorchScriptEngine(file.bytes(), file.card(), device);
  RequireKnownAnswer(*engine, file.card());
  return engine;
}

std::unique_ptr<Engine> ChooseEngine(const std::shared_ptr<const ModelFile>& file,
                                     const EngineOptions& options) {
  if (ChooseDevice(options.device) == Device::kCpu) return CheckedEngine(*file, Device::kCpu);
  const auto on_cpu = [file](const Error& fault) {
    LogWarning("CUDA failed, so the work moves to the CPU. {}", fault.what());
    return CheckedEngine(*file, Device::kCpu);
  };
  try {
    return WithFailover(CheckedEngine(*file, Device::kCuda), on_cpu);
  } catch (const Error& error) {
    if (error.code() != Code::kDeviceFault || options.device == DeviceChoice::kCuda) throw;
    return on_cpu(error);
  }
}

}  // namespace

std::vector<std::vector<float>> FundusModel::Features(
    const std::vector<const ModelInput*>& inputs) const {
  const std::size_t pixel_count = card.PixelCount();
  std::vector<float> pixels(inputs.size() * pixel_count);
  std::vector<float> covariates;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    card.scaling.Apply(inputs[i]->rgb, std::span(pixels).subspan(i * pixel_count, pixel_count));
    covariates.insert(covariates.end(), inputs[i]->covariates.begin(), inputs[i]->covariates.end());
  }
  const std::vector<float> all =
      engine->Features({.count = inputs.size(), .pixels = pixels, .covariates = covariates});
  std::vector<std::vector<float>> features;
  const auto width = static_cast<std::ptrdiff_t>(head.feature_count());
  for (auto first = all.begin(); first != all.end(); first += width)
    features.emplace_back(first, first + width);
  return features;
}

std::vector<LengthEstimate> FundusModel::Estimate(
    const std::vector<const ModelInput*>& inputs) const {
  std::vector<LengthEstimate> estimates;
  for (const std::vector<float>& features : Features(inputs)) {
    estimates.push_back(head.Estimate(features, inputs[estimates.size()]->covariates));
  }
  return estimates;
}

FundusModel LoadFundusModel(ModelFile file, const EngineOptions& options) {
  const auto shared = std::make_shared<const ModelFile>(std::move(file));
  FundusModel model{.card = shared->card(),
                    .sha256 = Sha256(shared->bytes()),
                    .head = Head(shared->card(), shared->ReadWeights()),
                    .engine = ChooseEngine(shared, options)};
  const Engine::Traits traits = model.engine->traits();
  LogInfo("Model {} ({}) runs on {} with the engine {}.", model.card.name,
          model.sha256.substr(0, 12), DeviceName(traits.device), traits.name);
  return model;
}

}  // namespace oculax
