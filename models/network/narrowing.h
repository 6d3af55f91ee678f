#pragma once

// A compressed network has the ops of its backbone, with fewer channels.

#include <vector>

#include "models/network/card.h"
#include "models/network/weights.h"

namespace oculax {

// For each value, the first value whose channels must be kept or dropped with its own. Only a
// convolution that mixes channels starts a new group, and an addition joins two.
std::vector<ValueId> ChannelGroups(const Graph& graph);

inline bool MixesChannels(const Op& op) { return op.kind == OpKind::kConv && op.groups == 1; }

// The graph with `widths[group]` channels in each group.
Graph Narrowed(Graph graph, const std::vector<int>& widths);

// For one photo.
struct Work {
  double products = 0;
  double values = 0;  // That convolutions and pooling read and write.
};
Work WorkOf(const Graph& graph, int image_size);

// All that an engine and a head are made from.
struct Regressor {
  Card card;
  Weights weights;
};

// The compressed form of the card's model, from its stored tensors. Their shapes give its graph.
Regressor CompressedRegressor(Card card, std::string_view safetensors);

}  // namespace oculax
