#include "models/engines/torchscript/pruning/pruner.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include "models/engines/torchscript/op_table.h"
#include "models/engines/torchscript/pruning/distillation.h"
#include "models/engines/torchscript/pruning/ranking.h"
#include "models/network/head.h"
#include "models/network/head_weights.h"

namespace oculax {
namespace {

class SurgeonsPruner final : public Pruner {
 public:
  SurgeonsPruner(const Regressor& full, std::span<const Rgb> photos)
      : full_(&full),
        photos_(photos),
        groups_(ChannelGroups(full.card.graph)),
        readers_(StudyReaders(full, photos)) {
    std::map<ValueId, std::vector<const Reader*>> by_group;
    for (const Reader& reader : readers_)
      by_group[groups_[graph().ops[reader.op].input]].push_back(&reader);
    for (const auto& [group, readers] : by_group) rankings_.emplace(group, RankChannels(readers));
  }

  Weights Prune(double time_share) const override {
    const std::vector<int> widths = WidthsFor(time_share);
    std::map<ValueId, at::Tensor> kept;
    for (const auto& [group, ranking] : rankings_) {
      const std::int64_t width = graph().Channels(group);
      const at::Tensor dropped = at::from_blob(const_cast<std::int64_t*>(ranking.order.data()),
                                               {width - widths[group]}, at::kLong);
      kept[group] = at::ones({width}).index_fill_(0, dropped, 0).nonzero().flatten();
    }
    TorchWeights weights = ToTorch(full_->weights, at::kCPU);
    for (const Reader& reader : readers_)
      Rewire(reader, kept.at(groups_[graph().ops[reader.op].input]), weights);
    for (std::size_t value = 1; const Op& op : graph().ops) {
      for (const std::string& name : WeightNames(op))
        weights[name] = weights[name].index_select(0, kept.at(groups_[value]));
      ++value;
    }
    Regressor narrow{full_->card, FromTorch(weights)};
    narrow.card.graph = Narrowed(graph(), widths);
    Distil(*full_, narrow, photos_);
    return std::move(narrow.weights);
  }

 private:
  const Graph& graph() const { return full_->card.graph; }

  // Takes the step that loses least for the time that it saves, until enough is saved.
  std::vector<int> WidthsFor(double time_share) const {
    std::vector<int> widths(groups_.size());
    for (ValueId value = 0; value < std::ssize(widths); ++value)
      widths[value] = graph().Channels(value);
    const auto time = [&] {
      const Work work = WorkOf(Narrowed(graph(), widths), full_->card.input.size);
      // In the CPU engine's profile, reading or writing a value takes as long as this many
      // products.
      constexpr double kProductsPerValue = 120;
      return work.products + (kProductsPerValue * work.values);
    };
    for (const double goal = time_share * time(); time() > goal;) {
      const double before = time();
      std::tuple<double, ValueId, int> best{INFINITY, 0, 0};
      for (const auto& [group, ranking] : rankings_) {
        const int width = widths[group];
        const int narrower = (width - 1) / kChannelStep * kChannelStep;
        if (narrower == 0) continue;
        const int whole = graph().Channels(group);
        widths[group] = narrower;
        best = std::min(best, {(ranking.loss[whole - narrower] - ranking.loss[whole - width]) /
                                   (before - time()),
                               group, narrower});
        widths[group] = width;
      }
      const auto [loss, group, narrower] = best;
      if (narrower == 0) break;
      widths[group] = narrower;
    }
    return widths;
  }

  // Has it read only the kept channels. What is constant in the others passes to the next bias.
  void Rewire(const Reader& reader, const at::Tensor& kept, TorchWeights& weights) const {
    const at::Tensor predictors = Predictors(reader, kept);
    const at::Tensor constant = reader.mean - predictors.mv(reader.mean.index_select(0, kept));
    const Op& op = graph().ops[reader.op];
    if (!MixesChannels(op)) {
      RewireHead(predictors, constant, weights);
      return;
    }
    at::Tensor& filters = weights.at(WeightNames(op).front());
    const at::Tensor channels_last = filters.to(at::kDouble).permute({0, 2, 3, 1});
    filters = channels_last.matmul(predictors).permute({0, 3, 1, 2});
    // In both backbones, batch norm follows at once.
    weights.at(WeightNames(graph().ops.at(reader.op + 1)).at(2)) -=
        channels_last.matmul(constant).sum({1, 2});
  }

  // Its batch norm is folded into the linear output, and left as the identity.
  void RewireHead(const at::Tensor& predictors, const at::Tensor& constant,
                  TorchWeights& weights) const {
    const Head head(full_->card, full_->weights);
    std::vector<double> folded = head.per_feature();
    const at::Tensor per_feature =
        at::from_blob(folded.data(), {1, std::ssize(folded)}, at::kDouble);
    const std::vector<float> no_covariates(full_->card.covariates.order.size());
    weights[kHeadBias] = at::ones({1}) * head.Score(ToVector(constant), no_covariates);
    weights[kHeadWeight] =
        at::cat({per_feature.mm(predictors), weights[kHeadWeight].slice(1, std::ssize(folded))}, 1);
    weights[kHeadNormMean] = weights[kHeadNormShift] = at::zeros({predictors.size(1)});
    weights[kHeadNormScale] = at::ones({predictors.size(1)});
    weights[kHeadNormVariance] = weights[kHeadNormScale] - kBatchNormEpsilon;
  }

  const Regressor* full_;
  std::span<const Rgb> photos_;
  std::vector<ValueId> groups_;
  std::vector<Reader> readers_;
  std::map<ValueId, Ranking> rankings_;
};

}  // namespace

std::unique_ptr<Pruner> MakePruner(const Regressor& full, std::span<const Rgb> photos) {
  return std::make_unique<SurgeonsPruner>(full, photos);
}

}  // namespace oculax
