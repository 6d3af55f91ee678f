#include "models/engines/onnx_runtime/onnx_engine.h"

#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>

#include "core/error.h"
#include "core/machine.h"
#include "core/text.h"
#include "models/network/weights.h"

namespace oculax {
namespace {

struct Port {
  std::string name;
  Shape shape;  // A free dimension is negative.
};

std::string Describe(const Port& port) {
  std::string sizes;
  for (const std::int64_t size : port.shape)
    sizes.append(sizes.empty() ? "" : ", ").append(size < 0 ? "any" : std::to_string(size));
  return std::format("{} [{}]", Quoted(port.name), sizes);
}

Port PortOf(std::string name, const Ort::TypeInfo& type) {
  if (type.GetONNXType() != ONNX_TYPE_TENSOR ||
      type.GetTensorTypeAndShapeInfo().GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    throw Error(Code::kFailed, "The model's {} must be a tensor of float32.", Quoted(name));
  return {.name = std::move(name), .shape = type.GetTensorTypeAndShapeInfo().GetShape()};
}

std::optional<Covariate> NamedFor(const Port& port) {
  const std::string name = Folded(port.name);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  const bool sex = has("sex") || has("gender") || has("male");
  if (sex == (has("age") || has("year"))) return std::nullopt;
  return sex ? Covariate::kSex : Covariate::kAge;
}

// Gives the dimensions after the batch's their sizes, unless the model has fixed other ones.
bool Settle(Port& port, const Shape& item) {
  const auto allows = [](std::int64_t own, std::int64_t size) { return own < 0 || own == size; };
  if (port.shape.empty() || !std::ranges::equal(std::span(port.shape).subspan(1), item, allows))
    return false;
  std::ranges::copy(item, port.shape.begin() + 1);
  // A model that was exported for a fixed batch gets the one photo that many times.
  port.shape[0] = std::max<std::int64_t>(port.shape[0], 1);
  return true;
}

Ort::Session Open(std::string_view model) {
  // Never destroyed, since a session may outlive static objects.
  static const Ort::Env* const environment = [] {
    auto* made = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "oculax");
    made->DisableTelemetryEvents();
    return made;
  }();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(UsableCores());
  options.AddConfigEntry("session.load_model_format", "ONNX");
  // Between runs, the cores belong to the decoders.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return {*environment, model.data(), model.size(), options};
}

class OnnxEngine final : public Engine {
 public:
  OnnxEngine(std::string_view model, const Card& card)
      : session_(Open(model)),
        pixel_count_(card.PixelCount()),
        covariate_count_(card.covariates.order.size()) {
    const std::vector<std::string> names = session_.GetInputNames();
    for (std::size_t i = 0; i < names.size(); ++i)
      inputs_.push_back(PortOf(names[i], session_.GetInputTypeInfo(i)));
    FindImage(card.input.size);
    FindCovariates(card.covariates.order);
    FindOutput();
  }

  Traits traits() const override { return {.name = "onnxruntime", .has_gradients = false}; }

  // One photo at a time, so that no model can let one patient's photo move another's estimate.
  std::vector<float> Features(const Batch& batch) override try {
    std::vector<float> lengths(batch.count);
    for (std::size_t i = 0; i < batch.count; ++i) {
      lengths[i] = Run(batch.pixels.subspan(i * pixel_count_, pixel_count_),
                       batch.covariates.subspan(i * covariate_count_, covariate_count_));
    }
    return lengths;
  } catch (const Ort::Exception& error) {
    throw Error(Code::kFailed, "ONNX Runtime cannot run the model: {}", error.what());
  }

  InputGradients Gradients(const Batch& /*batch*/, const GradientHooks& /*hooks*/) override {
    throw Error(Code::kFailed, "ONNX Runtime computes no gradients.");
  }

 private:
  // Moves it to the front of the inputs.
  void FindImage(std::int64_t size) {
    std::ranges::stable_partition(inputs_, [](const Port& port) { return port.shape.size() == 4; });
    if (inputs_.empty() || inputs_[0].shape.size() != 4)
      throw Error(Code::kFailed, "The model has no input of four dimensions, for the photo.");
    channels_last_ = inputs_[0].shape[3] == 3;
    if (Settle(inputs_[0], channels_last_ ? Shape{size, size, 3} : Shape{3, size, size})) return;
    throw Error(Code::kFailed, "The model takes {}, but the card says {} by {} pixels in RGB.",
                Describe(inputs_[0]), size, size);
  }

  // One input for all, or one for each. Those are told apart by name.
  void FindCovariates(const std::vector<Covariate>& order) {
    const std::span ports = std::span(inputs_).subspan(1);
    if (ports.size() != order.size() && (ports.size() != 1 || order.empty())) {
      throw Error(Code::kFailed,
                  "The model takes {} inputs beside the photo, but the card lists {} covariates.",
                  ports.size(), order.size());
    }
    if (ports.size() == order.size()) MatchNames(ports, order);
    for (Port& port : ports) {
      const std::int64_t width = std::ssize(order) / std::ssize(ports);
      if (Settle(port, {width}) || (width == 1 && Settle(port, {}))) continue;
      throw Error(Code::kFailed, "The model takes {}, but the card has {} covariates for it.",
                  Describe(port), width);
    }
  }

  static void MatchNames(std::span<Port> ports, const std::vector<Covariate>& order) {
    const auto fit = [&] {
      return std::ranges::equal(ports, order, [](const Port& port, Covariate covariate) {
        return NamedFor(port).value_or(covariate) == covariate;
      });
    };
    if (!fit()) std::ranges::reverse(ports);
    // A swap would move each length by millimetres, so the order alone is not trusted.
    if (fit() && (ports.size() < 2 || NamedFor(ports[0]) || NamedFor(ports[1]))) return;
    throw Error(Code::kFailed,
                "It is unclear which of the card's covariates the input {} takes. Export the model "
                "with inputs that are named age and sex.",
                Describe(ports[0]));
  }

  void FindOutput() {
    const std::vector<std::string> names = session_.GetOutputNames();
    const auto named = names.size() == 1 ? names.begin() : std::ranges::find(names, kLengthTarget);
    if (named == names.end()) {
      throw Error(Code::kFailed, "The model has {} outputs. Name the length's {}.", names.size(),
                  kLengthTarget);
    }
    output_ = PortOf(*named, session_.GetOutputTypeInfo(named - names.begin())).name;
  }

  float Run(std::span<const float> pixels, std::span<const float> covariates) {
    std::vector<const char*> names;
    std::vector<Ort::Value> values;
    for (const Port& port : inputs_) {
      const bool image = names.empty();
      names.push_back(port.name.c_str());
      Ort::Value& value = values.emplace_back(Ort::Value::CreateTensor<float>(
          Ort::AllocatorWithDefaultOptions(), port.shape.data(), port.shape.size()));
      const std::span all(value.GetTensorMutableData<float>(), ElementCount(port.shape));
      const std::span first = all.first(all.size() / port.shape[0]);
      if (image) {
        Arrange(pixels, first);
      } else {
        std::ranges::copy(covariates.first(first.size()), first.begin());
        covariates = covariates.subspan(first.size());
      }
      for (std::size_t i = first.size(); i < all.size(); ++i) all[i] = all[i - first.size()];
    }
    const char* output = output_.c_str();
    const auto results = session_.Run({}, names.data(), values.data(), values.size(), &output, 1);
    const Port result{.name = output_, .shape = results[0].GetTensorTypeAndShapeInfo().GetShape()};
    if (std::cmp_not_equal(ElementCount(result.shape), inputs_[0].shape[0]))
      throw Error(Code::kFailed, "The model must give one length a photo, but gives {}.",
                  Describe(result));
    return *results[0].GetTensorData<float>();
  }

  void Arrange(std::span<const float> pixels, std::span<float> input) const {
    if (channels_last_) {
      std::ranges::copy(pixels, input.begin());
      return;
    }
    const std::size_t area = pixels.size() / 3;
    for (std::size_t channel = 0; channel < 3; ++channel) {
      for (std::size_t i = 0; i < area; ++i)
        input[(channel * area) + i] = pixels[(3 * i) + channel];
    }
  }

  Ort::Session session_;
  std::size_t pixel_count_;
  std::size_t covariate_count_;
  std::vector<Port> inputs_;  // The image, then the covariates in the card's order.
  bool channels_last_ = false;
  std::string output_;
};

std::unique_ptr<Engine> Make(std::string_view model, const Card& card) try {
  return std::make_unique<OnnxEngine>(model, card);
} catch (const Ort::Exception& error) {
  throw Error(Code::kFailed, "ONNX Runtime {} cannot load the model: {}", Ort::GetVersionString(),
              error.what());
}

}  // namespace

extern "C" OnnxEngineMaker* OculaxOnnxEngineMaker() { return Make; }

}  // namespace oculax
