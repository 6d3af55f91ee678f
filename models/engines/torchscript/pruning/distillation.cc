#include "models/engines/torchscript/pruning/distillation.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros_like.h>
#include "models/engines/torchscript/op_table.h"
#include "models/engines/torchscript/pruning/views.h"
#include "models/network/head.h"

namespace oculax {
namespace {

constexpr int kBatch = 4;
constexpr double kRate = 7e-4;  // Four times this made the starter's shifts larger.
constexpr double kPixelShare = 0.2;
constexpr double kAverageDecay = 0.9;
constexpr double kPowerDecay = 0.99;

// The head's score at each pixel of the last map, whose mean is the photo's score.
class ScoreMap {
 public:
  explicit ScoreMap(const Regressor& regressor)
      : graph_(&regressor.card.graph), weights_(ToTorch(regressor.weights, at::kCPU)) {
    const Head head(regressor.card, regressor.weights);
    const std::vector<float> per_feature(head.per_feature().begin(), head.per_feature().end());
    per_feature_ =
        at::from_blob(const_cast<float*>(per_feature.data()), {1, std::ssize(per_feature), 1, 1})
            .clone();
    bias_ = head.Score(std::vector<float>(per_feature.size()),
                       std::vector<float>(regressor.card.covariates.order.size()));
  }

  at::Tensor operator()(const at::Tensor& images) const {
    const at::Tensor last =
        Interpret(*graph_, weights_, images, /*training=*/false, {graph_->ops.back().input})[0];
    return (last * per_feature_).sum(1).flatten(1) + bias_;
  }

  TorchWeights& weights() { return weights_; }

 private:
  const Graph* graph_;
  TorchWeights weights_;
  at::Tensor per_feature_;
  double bias_ = 0;
};

// Adam, with each filter's step in proportion to its size, since pruning leaves those far apart.
struct Parameter {
  explicit Parameter(const at::Tensor& filters)
      : value(filters),
        size(filters.square().mean({1, 2, 3}, true).sqrt()),
        average(at::zeros_like(filters)),
        power(at::zeros_like(filters)) {
    value.requires_grad_();
  }

  void Step(double rate, int step) {
    const at::NoGradGuard no_grad;
    average.lerp_(value.grad(), 1 - kAverageDecay);
    power.lerp_(value.grad().square(), 1 - kPowerDecay);
    const double unbiased =
        std::sqrt(1 - std::pow(kPowerDecay, step)) / (1 - std::pow(kAverageDecay, step));
    value.addcdiv_(average * size, power.sqrt().add_(1e-12), -rate * unbiased);
    value.mutable_grad().reset();
  }

  at::Tensor value;
  at::Tensor size;
  at::Tensor average;
  at::Tensor power;
};

}  // namespace

void Distil(const Regressor& full, Regressor& narrow, std::span<const Rgb> photos) {
  const auto steps = static_cast<int>(photos.size());
  const at::AutoGradMode with_grad(true);
  const ScoreMap teacher(full);
  ScoreMap student(narrow);
  std::vector<Parameter> parameters;
  for (const Op& op : narrow.card.graph.ops) {
    if (op.kind == OpKind::kConv)
      parameters.emplace_back(student.weights().at(WeightNames(op).front()));
  }
  std::mt19937 random(2);
  for (int step = 1; step <= steps; ++step) {
    std::vector<at::Tensor> views(kBatch);
    for (at::Tensor& view : views)
      view = VariedView(full.card, photos[random() % photos.size()], random);
    const at::Tensor images = at::cat(views);
    const at::Tensor error = student(images) - teacher(images);
    (error.mean(1).square().mean() + (kPixelShare * error.square().mean())).backward();
    const double done = static_cast<double>(step) / (steps + 1);
    for (Parameter& parameter : parameters)
      parameter.Step(kRate * std::min(10 * done, 1 - done), step);
  }
  narrow.weights = FromTorch(student.weights());
}

}  // namespace oculax
