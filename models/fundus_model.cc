#include "models/fundus_model.h"

#include <atomic>
#include <future>

#include "core/log.h"
#include "core/machine.h"
#include "models/compression.h"
#include "models/engines/cuda/cuda_engine.h"
#include "models/engines/failover_engine.h"
#include "models/engines/known_answer.h"
#include "models/engines/onnx_runtime/onnx_engine.h"
#include "models/engines/torchscript/torch_engines.h"
#include "models/screen/learned_screen.h"

namespace oculax {
namespace {

std::unique_ptr<Engine> Checked(std::unique_ptr<Engine> engine, const Card& card) {
  RequireKnownAnswer(*engine, card);
  return engine;
}

// The network that is to run, which may be the compressed one.
class Source {
 public:
  Source(ModelFile file, const EngineOptions& options)
      : file_(std::move(file)),
        compressed_(!options.full_precision && !options.uncompressed &&
                    AllowsCompression(file_.card())) {}

  const ModelFile& file() const { return file_; }
  bool is_onnx() const { return !IsTorchScript(file_.bytes()); }
  bool compressed() const { return compressed_; }

  Regressor Read() const {
    if (compressed_) return CompressedRegressor(file_.card(), file_.ReadCompressed());
    return {file_.card(), file_.ReadWeights()};
  }

  std::unique_ptr<Engine> TorchScriptEngine(const Regressor& read, Device device) const {
    if (!compressed_) return Torch().make_torchscript_engine(file_.bytes(), read.card, device);
    return Torch().make_torchscript_engine(Torch().script_archive(read.card, read.weights, ""),
                                           read.card, device);
  }

 private:
  ModelFile file_;
  bool compressed_;
};

std::unique_ptr<Engine> OnCpu(const Source& source, const Regressor& read,
                              const EngineOptions& options) {
  const auto& [card, weights] = read;
  if (source.is_onnx()) return Checked(MakeOnnxEngine(source.file().bytes(), card), card);
  if (options.torchscript || card.IsForeign() || !CpuEngineRunsHere())
    return Checked(source.TorchScriptEngine(read, Device::kCpu), card);
  try {
    if (!options.full_precision && AllowsReducedPrecision(card)) {
      return Checked(MakeCpuEngine(card, weights, Precision::kReduced, options.instruction_set),
                     card);
    }
  } catch (const Error& error) {
    if (error.code() != Code::kDeviceFault) throw;
    LogWarning("Running at full precision. {}", error.what());
  }
  return Checked(MakeCpuEngine(card, weights, Precision::kFull, options.instruction_set), card);
}

bool WantsCudaEngine(const Card& card, const EngineOptions& options) {
  return options.cuda_engine && !options.torchscript && !card.IsForeign();
}

std::unique_ptr<Engine> OnCuda(const std::shared_ptr<const Source>& source, const Regressor& read,
                               const EngineOptions& options) {
  const auto on_cpu = [source, options] { return OnCpu(*source, source->Read(), options); };
  const auto check = [card = read.card](Engine& engine) { RequireKnownAnswer(engine, card); };
  try {
    auto engine = WantsCudaEngine(read.card, options)
                      ? MakeCudaEngine(read.card, read.weights)
                      : source->TorchScriptEngine(read, Device::kCuda);
    return WithFailover(Checked(std::move(engine), read.card),
                        {.make_second = on_cpu, .check = check});
  } catch (const Error& error) {
    if (error.code() != Code::kDeviceFault || options.device == DeviceChoice::kCuda) throw;
    LogWarning("CUDA failed at the start, so the model runs on the CPU. {}", error.what());
    return on_cpu();
  }
}

// Counts a photo as being prepared, for as long as it lives.
class Preparing {
 public:
  Preparing() = default;
  Preparing(const Preparing&) = delete;
  Preparing& operator=(const Preparing&) = delete;
  ~Preparing() { --count; }

  bool alone() const { return others_ == 0; }

 private:
  static inline std::atomic<int> count = 0;
  int others_ = count++;
};

}  // namespace

PreparedPhoto FundusModel::Prepare(const PhotoFile& photo) const {
  // The offload saves cores, not time: a lone photo is decoded sooner by the idle ones.
  const Preparing preparing;
  return PreparePhoto(photo, card.input, BuiltInScreen(),
                      preparing.alone() ? nullptr : jpeg_offload.get());
}

int FundusModel::PreparingThreads() const {
  // Each photo in the offload has a thread asleep waiting for it.
  return UsableCores() + (jpeg_offload ? jpeg_offload->capacity() : 0);
}

std::vector<std::vector<float>> FundusModel::Features(
    const std::vector<const ModelInput*>& inputs) const {
  std::vector<Rgb> photos;
  std::vector<float> covariates;
  for (const ModelInput* input : inputs) {
    photos.emplace_back(input->staged ? input->staged.get() : input->rgb.data(), input->rgb.size());
    covariates.insert(covariates.end(), input->covariates.begin(), input->covariates.end());
  }
  const std::vector<float> all =
      engine->PhotoFeatures({.photos = photos, .scaling = card.scaling, .covariates = covariates});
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
  const auto source = std::make_shared<const Source>(std::move(file), options);
  if (source->is_onnx() && options.device == DeviceChoice::kCuda)
    throw Error(Code::kFailed, "An ONNX model runs on the CPU only. Leave out --device cuda.");
  const bool cuda = !source->is_onnx() && ChooseDevice(options.device) == Device::kCuda;
  auto sha256 = std::async(std::launch::async, [&] { return Sha256(source->file().bytes()); });
  const Regressor read = source->Read();
  FundusModel model{.card = read.card,
                    .head = Head(read.card, read.weights),
                    .engine = cuda ? OnCuda(source, read, options) : OnCpu(*source, read, options)};
  model.sha256 = sha256.get();
  model.card.input.reduced_decoding = !options.full_precision && AllowsReducedDecoding(model.card);
  const Engine::Traits traits = model.engine->traits();
  if (traits.device == Device::kCuda && WantsCudaEngine(model.card, options) &&
      model.card.input.reduced_decoding) {
    model.jpeg_offload = MakeCudaJpegDecoder();
  }
  LogInfo("Model {} ({}) runs on {} with the engine {}{}{}.", model.card.name,
          model.sha256.substr(0, 12), DeviceName(traits.device), traits.name,
          source->compressed() ? ", compressed" : "",
          traits.has_gradients ? "" : ", which gives no heatmaps");
  return model;
}

}  // namespace oculax
