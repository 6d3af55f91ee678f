#include "models/engines/torchscript/pruning/readers.h"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <numeric>

#include "core/machine.h"
#include "models/engines/torchscript/op_table.h"
#include "models/engines/torchscript/pruning/views.h"
#include "models/network/head.h"

namespace oculax {
namespace {

// More pixels of a large map add little but time.
constexpr std::int64_t kMostPixels = 1500;
// Few photos miss some directions of the gradient, so each channel also counts on its own.
constexpr double kDiagonalShare = 0.1;

struct Sums {
  double pixels = 0;
  at::Tensor inputs;
  at::Tensor input_products;
  at::Tensor gradient_products;
};

// [pixels, channels], of every so many pixels. Returns how many each stands for.
std::pair<at::Tensor, double> Rows(const at::Tensor& map) {
  const at::Tensor rows = map.detach().permute({0, 2, 3, 1}).flatten(0, 2);
  std::int64_t step = ((rows.size(0) - 1) / kMostPixels) + 1;
  while (std::gcd(step, map.size(3)) > 1) ++step;  // Or it would keep to some columns.
  return {rows.slice(0, 0, std::nullopt, step).contiguous(), static_cast<double>(step)};
}

void Accumulate(at::Tensor& sum, const at::Tensor& term) {
  sum = sum.defined() ? sum.add_(term) : term;
}

}  // namespace

std::vector<Reader> StudyReaders(const Regressor& full, std::span<const Rgb> photos) {
  at::set_num_threads(UsableCores());
  const at::AutoGradMode with_grad(true);
  const Graph& graph = full.card.graph;
  const TorchWeights weights = ToTorch(full.weights, at::kCPU);
  std::vector<double> per_feature = Head(full.card, full.weights).per_feature();
  const at::Tensor head =
      at::from_blob(per_feature.data(), {std::ssize(per_feature)}, at::kDouble).to(at::kFloat);
  std::vector<Reader> readers;
  std::vector<ValueId> wanted;  // Each reader's input, then its output.
  for (std::size_t i = 0; i < graph.ops.size(); ++i) {
    const Op& op = graph.ops[i];
    if (op.input == 0 || (!MixesChannels(op) && i + 1 < graph.ops.size())) continue;
    readers.push_back({.op = i});
    wanted.insert(wanted.end(), {op.input, static_cast<ValueId>(i + 1)});
  }
  std::vector<Sums> sums(readers.size());
  std::mt19937 random(1);
  for (const Rgb photo : photos) {
    const std::vector<at::Tensor> values =
        Interpret(graph, weights, VariedView(full.card, photo, random).requires_grad_(),
                  /*training=*/false, wanted);
    for (std::size_t i = 1; i < values.size(); i += 2) values[i].retain_grad();
    (values.back() * head).sum().backward();
    for (std::size_t i = 0; i < readers.size(); ++i) {
      const at::Tensor inputs = Rows(values[2 * i]).first;
      sums[i].pixels += static_cast<double>(inputs.size(0));
      Accumulate(sums[i].inputs, inputs.sum(0).to(at::kDouble));
      Accumulate(sums[i].input_products, inputs.t().mm(inputs));
      if (i + 1 == readers.size()) continue;
      const auto [gradients, stands_for] = Rows(values[(2 * i) + 1].grad());
      Accumulate(sums[i].gradient_products, gradients.t().mm(gradients).mul_(stands_for));
    }
  }
  for (std::size_t i = 0; Reader& reader : readers) {
    const Sums sum = std::move(sums[i++]);
    const Op& op = graph.ops[reader.op];
    reader.mean = sum.inputs * (op.padding == 0 ? 1 / sum.pixels : 0);
    reader.covariance =
        (sum.input_products.to(at::kDouble) / sum.pixels) - reader.mean.outer(reader.mean);
    if (!MixesChannels(op)) {
      // As if the last map's pixels erred in groups of a tenth.
      reader.cost = head.outer(head).to(at::kDouble) / 10;
      continue;
    }
    at::Tensor by_output = sum.gradient_products / static_cast<double>(photos.size());
    by_output.diagonal().mul_(1 + kDiagonalShare);
    const at::Tensor filters = weights.at(WeightNames(op).front()).flatten(2);
    reader.cost = at::einsum("oit,op,pjt->ij", {filters, by_output, filters}).to(at::kDouble);
  }
  return readers;
}

}  // namespace oculax
