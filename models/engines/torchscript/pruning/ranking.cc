#include "models/engines/torchscript/pruning/ranking.h"

#include <ATen/ops/cholesky_inverse.h>
#include <ATen/ops/cholesky_solve.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/zeros.h>

namespace oculax {
namespace {

constexpr std::int64_t kDroppedAtOnce = 8;
// Keeps predictions from leaning on tiny differences between channels, which int8 would not hold.
constexpr double kDamping = 1e-3;

at::Tensor Damped(const Reader& reader) {
  at::Tensor covariance = reader.covariance.clone();
  const at::Tensor power = covariance.diagonal().clamp_min(0);
  covariance.diagonal().add_((kDamping * power) + (1e-5 * reader.mean.square()) +
                             (1e-7 * power.mean()) + 1e-30);
  return covariance;
}

// One reader, as channels are dropped and their weights pass to the others.
struct Surgery {
  at::Tensor Losses() const { return cost.diagonal() / precision.diagonal(); }

  double Drop(const at::Tensor& channels) {
    const at::Tensor rows = precision.index_select(0, channels);
    const at::Tensor block = rows.index_select(1, channels);
    const at::Tensor passed = at::linalg_solve(block, rows);
    const at::Tensor cost_rows = cost.index_select(0, channels);
    const at::Tensor cost_block = cost_rows.index_select(1, channels);
    const at::Tensor half = cost_rows - (cost_block.mm(passed) / 2);
    cost.addmm_(passed.t(), half, 1, -1).addmm_(half.t(), passed, 1, -1);
    precision.addmm_(rows.t(), passed, 1, -1);
    return at::linalg_solve(block, cost_block).trace().item<double>();
  }

  at::Tensor precision;
  at::Tensor cost;
};

}  // namespace

Ranking RankChannels(const std::vector<const Reader*>& readers) {
  std::vector<Surgery> surgeries;
  surgeries.reserve(readers.size());
  for (const Reader* reader : readers)
    surgeries.push_back(
        {at::cholesky_inverse(at::linalg_cholesky(Damped(*reader))), reader->cost.clone()});
  const std::int64_t width = readers.front()->mean.size(0);
  const at::Tensor gone = at::zeros({width}, at::kBool);
  Ranking ranking{.loss = {0}};
  for (std::int64_t left = width; left > kChannelStep;) {
    const std::int64_t count = ((left - 1) % kDroppedAtOnce) + 1;
    at::Tensor losses = at::zeros({width}, at::kDouble);
    for (const Surgery& surgery : surgeries) losses += surgery.Losses();
    const at::Tensor channels =
        std::get<1>(losses.masked_fill_(gone, INFINITY).topk(count, 0, /*largest=*/false));
    double loss = ranking.loss.back();
    for (Surgery& surgery : surgeries) loss += std::max(0.0, surgery.Drop(channels));
    gone.index_fill_(0, channels, true);
    ranking.order.insert(ranking.order.end(), channels.data_ptr<std::int64_t>(),
                         channels.data_ptr<std::int64_t>() + count);
    ranking.loss.insert(ranking.loss.end(), count, loss);
    left -= count;
  }
  return ranking;
}

at::Tensor Predictors(const Reader& reader, const at::Tensor& kept) {
  const at::Tensor rows = Damped(reader).index_select(0, kept);
  return at::cholesky_solve(rows, at::linalg_cholesky(rows.index_select(1, kept))).t();
}

}  // namespace oculax
