#include "training/fundus/learner.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/cpu/Utils.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "core/error.h"
#include "core/machine.h"
#include "models/engines/torchscript/op_table.h"
#include "models/network/head_weights.h"

namespace oculax {
namespace {

constexpr std::size_t kMapsMatched = 3;

// The last map at each of the coarsest resolutions, finest first: what the shortcuts of the last
// two halving blocks read, and what is pooled.
std::vector<ValueId> CoarsestMaps(const Graph& graph) {
  std::vector<ValueId> maps;
  for (const Op& op : graph.ops) {
    if ((op.kernel == 1 && op.stride == 2) || op.kind == OpKind::kGlobalAveragePool)
      maps.push_back(op.input);
  }
  return {maps.end() - kMapsMatched, maps.end()};
}

at::ScalarType FastestPrecision(Device device) {
  const bool native = device == Device::kCuda || at::cpu::is_avx512_bf16_supported();
  return native ? at::kBFloat16 : at::kFloat;
}

bool IsLearned(const std::string& name) {
  return !name.starts_with("adam.") && (name.ends_with(".weight") || name.ends_with(".bias"));
}

}  // namespace

struct Learner::Impl {
  at::Tensor Upload(const std::vector<float>& values, at::IntArrayRef shape) const {
    return at::from_blob(const_cast<float*>(values.data()), shape).to(device);
  }

  at::Tensor Images(const TrainingBatch& batch, const PixelScaling& scaling) const {
    std::vector<float> scaled(batch.rgb.size());
    scaling.Apply(batch.rgb, scaled);
    return Upload(scaled, {std::ssize(batch.targets), batch.size, batch.size, 3})
        .to(precision, /*non_blocking=*/false, /*copy=*/true)
        .permute({0, 3, 1, 2});
  }

  at::Tensor& StateOrZeros(const std::string& name, at::IntArrayRef shape) {
    at::Tensor& tensor = state[name];
    if (!tensor.defined()) tensor = at::zeros(shape, device);
    return tensor;
  }

  at::Tensor Scores(const at::Tensor& features, const TrainingBatch& batch) const {
    const auto head = [&](const char* name) { return state.at(name); };
    at::Tensor inputs =
        at::batch_norm(features, head(kHeadNormScale), head(kHeadNormShift), head(kHeadNormMean),
                       head(kHeadNormVariance), true, 0.05, kBatchNormEpsilon, true);
    const std::int64_t count = std::ssize(batch.targets);
    if (!batch.covariates.empty()) {
      inputs = at::cat(
          {inputs, Upload(batch.covariates, {count, std::ssize(batch.covariates) / count})}, 1);
    }
    return at::linear(inputs, head(kHeadWeight), head(kHeadBias)).squeeze(1);
  }

  // Each map is projected to the teacher's channels, and compared with its standardised map.
  at::Tensor TeacherLoss(const Teacher& from, const std::vector<at::Tensor>& maps,
                         const TrainingBatch& batch) {
    const Graph& graph = from.backbone.graph;
    const std::vector<at::Tensor> lessons = Interpret(
        graph, teacher_weights, Images(batch, from.backbone.scaling), false, CoarsestMaps(graph));
    at::Tensor loss = at::zeros({}, device);
    for (std::size_t i = 0; i < kMapsMatched; ++i) {
      at::Tensor lesson =
          at::batch_norm(lessons[i].to(at::kFloat), {}, {}, {}, {}, true, 0, 1e-3, true);
      if (lesson.size(2) != maps[i].size(2)) {
        lesson = at::upsample_bilinear2d(lesson, maps[i].sizes().slice(2), /*align_corners=*/false);
      }
      const std::string name = "projection." + std::to_string(i);
      const at::Tensor weight =
          StateOrZeros(name + ".weight", {lesson.size(1), maps[i].size(1), 1, 1}).requires_grad_();
      const at::Tensor bias = StateOrZeros(name + ".bias", {lesson.size(1)}).requires_grad_();
      loss =
          loss +
          at::mse_loss(at::conv2d(maps[i], weight.to(precision), bias.to(precision)).to(at::kFloat),
                       lesson);
    }
    return loss / static_cast<double>(kMapsMatched);
  }

  void Update(double learning_rate) {
    const at::NoGradGuard no_grad;
    const at::Tensor steps = StateOrZeros("adam.steps", {}).add_(1);
    for (auto& [name, weight] : state) {
      if (!IsLearned(name)) continue;
      at::_fused_adamw_({weight}, {weight.grad().contiguous()},
                        {StateOrZeros("adam.mean." + name, weight.sizes())},
                        {StateOrZeros("adam.square." + name, weight.sizes())}, {}, {steps},
                        learning_rate, 0.9, 0.99, weight.dim() > 1 ? weight_decay : 0, 1e-8,
                        /*amsgrad=*/false, /*maximize=*/false);
      weight.mutable_grad().reset();
    }
  }

  Backbone backbone;
  std::optional<Teacher> teacher;
  double weight_decay;
  at::Device device;
  at::ScalarType precision;
  TorchWeights state = {};
  TorchWeights teacher_weights = {};
};

Learner::Learner(Backbone backbone, const Weights& state, std::optional<Teacher> teacher,
                 double weight_decay, Device device)
    : impl_(new Impl{.backbone = std::move(backbone),
                     .teacher = std::move(teacher),
                     .weight_decay = weight_decay,
                     .device = device == Device::kCuda ? at::kCUDA : at::kCPU,
                     .precision = FastestPrecision(device)}) {
  at::set_num_threads(UsableCores());
  impl_->state = ToTorch(state, impl_->device);
  for (auto& [name, tensor] : impl_->state) tensor.requires_grad_(IsLearned(name));
  if (impl_->teacher) impl_->teacher_weights = ToTorch(impl_->teacher->weights, impl_->device);
}

Learner::~Learner() = default;

StepLosses Learner::Step(const TrainingBatch& batch, double learning_rate) {
  const Graph& graph = impl_->backbone.graph;
  std::vector<ValueId> wanted = CoarsestMaps(graph);
  wanted.push_back(static_cast<ValueId>(graph.ops.size()));
  const std::vector<at::Tensor> values =
      Interpret(graph, impl_->state, impl_->Images(batch, impl_->backbone.scaling),
                /*training=*/true, wanted);

  at::Tensor loss = at::binary_cross_entropy_with_logits(
      impl_->Scores(values.back(), batch),
      impl_->Upload(batch.targets, {std::ssize(batch.targets)}));
  StepLosses losses{.target = loss.item<double>()};
  if (impl_->teacher) {
    const at::Tensor teacher_loss = impl_->TeacherLoss(*impl_->teacher, values, batch);
    losses.teacher = teacher_loss.item<double>();
    loss = loss + teacher_loss * impl_->teacher->loss_weight;
  }
  if (!std::isfinite(losses.target + losses.teacher)) {
    throw Error(Code::kFailed,
                "Training diverged: the loss is not finite. Lower the learning rate.");
  }
  loss.backward();
  impl_->Update(learning_rate);
  return losses;
}

Weights Learner::State() const { return FromTorch(impl_->state); }

}  // namespace oculax
