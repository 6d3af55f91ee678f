// Chollet, "Xception: Deep Learning with Depthwise Separable Convolutions", CVPR 2017.

#include "models/network/graph.h"

namespace oculax {
namespace {

ValueId SeparableConv(Graph& graph, ValueId x, const std::string& name, int channels) {
  return graph.Conv(graph.DepthwiseConv(x, name + ".conv1"), name + ".pointwise", channels, 1);
}

// A block that widens also halves the map. timm numbers a block's layers in order, ReLUs included.
ValueId Block(Graph& graph, ValueId input, int number, const std::vector<int>& widths) {
  const std::string name = "block" + std::to_string(number);
  int layer = 0;
  const auto next_layer = [&] { return name + ".rep." + std::to_string(layer++); };
  ValueId x = input;
  for (const int width : widths) {
    if (number > 1 || x != input) {  // The stem ends in a ReLU already.
      x = graph.Relu(x);
      ++layer;
    }
    x = SeparableConv(graph, x, next_layer(), width);
    x = graph.BatchNorm(x, next_layer());
  }
  if (widths.back() == graph.Channels(input)) return graph.Add(x, input);
  x = graph.MaxPool(x);
  const ValueId skip = graph.Conv(input, name + ".skip", widths.back(), 1, /*stride=*/2);
  return graph.Add(x, graph.BatchNorm(skip, name + ".skipbn"));
}

}  // namespace

Graph Xception() {
  Graph graph;
  ValueId x = graph.Relu(graph.BatchNorm(graph.Conv(0, "conv1", 32, 3, /*stride=*/2), "bn1"));
  x = graph.Relu(graph.BatchNorm(graph.Conv(x, "conv2", 64, 3), "bn2"));
  x = Block(graph, x, 1, {128, 128});
  x = Block(graph, x, 2, {256, 256});
  x = Block(graph, x, 3, {728, 728});
  for (int number = 4; number <= 11; ++number) x = Block(graph, x, number, {728, 728, 728});
  x = Block(graph, x, 12, {728, 1024});
  x = graph.Relu(graph.BatchNorm(SeparableConv(graph, x, "conv3", 1536), "bn3"));
  x = graph.Relu(graph.BatchNorm(SeparableConv(graph, x, "conv4", 2048), "bn4"));
  graph.GlobalAveragePool(x);
  return graph;
}

}  // namespace oculax
