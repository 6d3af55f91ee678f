// The one file that uses torch::jit.

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <sstream>

#include "core/error.h"
#include "models/engines/torchscript/aten_engine.h"
#include "models/engines/torchscript/op_table.h"
#include "models/engines/torchscript/torch_engines.h"
#include "models/network/head_script.h"
#include "models/network/model_file.h"

namespace oculax {
namespace {

using torch::jit::Module;

Module Load(const std::string& archive, at::Device device) {
  std::istringstream stream(archive);
  Module module = torch::jit::load(stream, device, /*load_debug_files=*/false);
  if (module.hasattr("training")) module.eval();
  return module;
}

std::string Save(const Module& module, const Card& card, const std::string& compressed = "") {
  torch::jit::ExtraFilesMap extras{{kCardFileName, CardJson(card, CardDetail::kWithExportFields)}};
  if (!compressed.empty()) extras.emplace(kCompressedFileName, compressed);
  std::ostringstream stream;
  module.save(stream, extras);
  return std::move(stream).str();
}

// The profiling executor recompiles for each new batch size, which would stall a ready server.
at::Tensor Call(const torch::jit::Method& method, std::vector<c10::IValue> arguments) {
  const torch::jit::GraphOptimizerEnabledGuard as_written(false);
  return method(std::move(arguments)).toTensor();
}

// The backbone alone, with batch norm folded in fp32 before any weight is rounded to `precision`.
Module FrozenBackbone(const Module& module, at::Device device, at::ScalarType precision) {
  Module backbone("Backbone");
  backbone.register_attribute("training", c10::BoolType::get(), false);
  backbone.register_module("model", module);
  backbone.define(
      "def forward(self, image: Tensor) -> Tensor:\n    return self.model.features(image)\n");
  Module frozen = torch::jit::freeze(backbone);
  for (torch::jit::Node* node : frozen.get_method("forward").graph()->nodes()) {
    if (node->kind() != c10::prim::Constant || !node->output()->type()->cast<c10::TensorType>())
      continue;
    at::Tensor weight = node->t(c10::attr::value).to(device, precision);
    if (weight.dim() == 4) weight = weight.contiguous(at::MemoryFormat::ChannelsLast);
    node->t_(c10::attr::value, weight);
    node->output()->inferTypeFrom(weight);
  }
  return frozen;
}

TensorFunction BackboneFunction(const Module& frozen, at::ScalarType precision) {
  return [frozen, precision](const at::Tensor& image, const at::Tensor& /*covariates*/) {
    return Call(frozen.get_method("forward"), {image.to(precision)});
  };
}

// Takes forward(image), forward(image, covariates) and forward(image, age, sex).
TensorFunction ForeignFunction(const Module& module, std::size_t covariate_count) {
  const std::size_t extra =
      module.get_method("forward").function().getSchema().arguments().size() - 2;
  if (extra != covariate_count && (extra != 1 || covariate_count == 0)) {
    throw Error(Code::kFailed,
                "The module's forward takes {} arguments after the image, but the card lists {} "
                "covariates.",
                extra, covariate_count);
  }
  return [module, extra](const at::Tensor& image, const at::Tensor& covariates) {
    // Unfused code often calls view(), which channels-last tensors refuse.
    std::vector<c10::IValue> arguments{image.clone(at::MemoryFormat::Contiguous)};
    for (std::int64_t i = 0; std::cmp_less(i, extra); ++i) {
      arguments.emplace_back((extra == 1 ? covariates : covariates.narrow(1, i, 1)).clone());
    }
    const at::Tensor lengths = Call(module.get_method("forward"), std::move(arguments));
    TORCH_CHECK(lengths.numel() == image.size(0),
                "forward must return one length a photo, but returned shape ", lengths.sizes());
    return lengths.reshape({-1, 1});
  };
}

std::unique_ptr<Engine> LoadEngine(const std::string& archive, const Card& card, Device device) {
  const bool cuda = device == Device::kCuda;
  const at::Device place = cuda ? at::kCUDA : at::kCPU;
  Engine::Traits traits{.device = device,
                        .name = "torchscript fp32",
                        .best_batch = cuda ? 64U : 2U,
                        .best_gradient_batch = cuda ? 16U : 1U,
                        .feature_tolerance = cuda ? 1e-2 : 1e-3};
  if (card.IsForeign()) {
    const TensorFunction run =
        ForeignFunction(torch::jit::freeze(Load(archive, place)), card.covariates.order.size());
    return MakeAtenEngine(traits, card.input.size, run, run);
  }
  const Module module = Load(archive, at::kCPU);
  const at::ScalarType precision = cuda ? at::kHalf : at::kFloat;
  Module fast = FrozenBackbone(module, place, precision);
  if (cuda) {
    traits.name = "torchscript fp16";
  } else {
    fast = torch::jit::optimize_for_inference(fast);
  }
  // Gradients need a second copy: oneDNN's packed ops have no backward pass, and fp16 underflows.
  return MakeAtenEngine(traits, card.input.size, BackboneFunction(fast, precision),
                        BackboneFunction(FrozenBackbone(module, place, at::kFloat), at::kFloat));
}

template <typename Work>
auto Translated(Code code, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    if (code == Code::kDeviceFault)
      throw Error(code, "The TorchScript file cannot be loaded: {}", TorchMessage(error));
    throw Error(code,
                "The file cannot be loaded as TorchScript. Any other PyTorch model must be "
                "exported to ONNX first. {}",
                TorchMessage(error));
  }
}

}  // namespace

std::unique_ptr<Engine> MakeTorchScriptEngine(const std::string& archive, const Card& card,
                                              Device device) {
  return Translated(device == Device::kCuda ? Code::kDeviceFault : Code::kFailed,
                    [&] { return LoadEngine(archive, card, device); });
}

std::string ScriptArchive(const Card& card, const Weights& weights, const std::string& compressed) {
  Module module("FundusRegressor");
  module.register_attribute("training", c10::BoolType::get(), false);
  for (const auto& [name, tensor] : ToTorch(weights, at::kCPU))
    module.register_buffer(AttributeName(name), tensor);
  module.define(FeaturesScript(card.graph));
  module.define(ForwardScript(card));
  return Save(module, card, compressed);
}

std::string ArchiveWithCard(const std::string& archive, const Card& card) {
  return Translated(Code::kFailed, [&] { return Save(Load(archive, at::kCPU), card); });
}

}  // namespace oculax
