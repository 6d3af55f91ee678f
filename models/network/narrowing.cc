#include "models/network/narrowing.h"

#include <algorithm>

#include "core/error.h"
#include "models/network/head_weights.h"

namespace oculax {

std::vector<ValueId> ChannelGroups(const Graph& graph) {
  std::vector<ValueId> groups{0};
  for (const Op& op : graph.ops) {
    groups.push_back(MixesChannels(op) ? static_cast<ValueId>(groups.size()) : groups[op.input]);
    if (op.kind != OpKind::kAdd) continue;
    const auto [first, second] = std::minmax({groups[op.input], groups[op.other]});
    std::ranges::replace(groups, second, first);
  }
  return groups;
}

Graph Narrowed(Graph graph, const std::vector<int>& widths) {
  const std::vector<ValueId> groups = ChannelGroups(graph);
  for (std::size_t value = 1; Op& op : graph.ops) {
    op.channels = widths.at(groups[value++]);
    if (op.groups > 1) op.groups = op.channels;
  }
  return graph;
}

Work WorkOf(const Graph& graph, int image_size) {
  Work work;
  std::vector<int> sides{image_size};
  for (const Op& op : graph.ops) {
    const int side =
        sides.emplace_back(((sides[op.input] + (2 * op.padding) - op.kernel) / op.stride) + 1);
    const double pixels = 1.0 * side * side;
    const double depth = 1.0 * graph.Channels(op.input) * op.kernel * op.kernel;
    if (op.kind == OpKind::kConv) work.products += pixels * depth * op.channels / op.groups;
    if (MixesChannels(op)) work.values += pixels * (depth + op.channels);
    if (op.kind == OpKind::kMaxPool) work.values += pixels * op.channels * op.stride;
  }
  return work;
}

Regressor CompressedRegressor(Card card, std::string_view safetensors) {
  Weights weights = FromSafetensors(safetensors);
  std::vector<int> widths{3};
  for (const Op& op : card.graph.ops) {
    widths.push_back(op.channels);
    if (!MixesChannels(op)) continue;
    const auto filters = weights.find(WeightNames(op).front());
    const std::int64_t width =
        filters == weights.end() || filters->second.shape.empty() ? 0 : filters->second.shape[0];
    // The engines size their buffers from the graph.
    if (width < 2 || width > op.channels)
      throw Error(Code::kFailed, "The compressed weights do not fit the layer {}.", op.name);
    widths.back() = static_cast<int>(width);
  }
  card.graph = Narrowed(card.graph, widths);
  card.known_answer = card.compression ? card.compression->known_answer : std::vector<float>();
  weights = SelectWeights(std::move(weights),
                          ModelWeightShapes(card.graph, card.covariates.order.size()));
  return {std::move(card), std::move(weights)};
}

}  // namespace oculax
