#pragma once

// A plan's weights on the device, and the kernels that each of its layers and steps becomes.

#include <functional>
#include <map>
#include <vector>

#include "models/engines/cuda/blas.h"
#include "models/engines/lowering.h"

namespace oculax::cuda {

// A stream, and the memory for one pass at a time on it.
struct Workspace {
  Stream stream;
  // All of one size, so that a gradient can change hands without being copied.
  std::vector<DeviceArray<Half>> slots;
  DeviceArray<Half> patches;
  DeviceArray<std::byte> blas_scratch;
  StagedArray<float> means;  // [items, pitch] of the last map.
};

// All that a backward pass needs from the forward one: a sixteenth of the activations.
struct Tape {
  std::vector<DeviceArray<std::uint8_t>> signs;    // For each map that gates a gradient.
  std::vector<DeviceArray<std::uint8_t>> choices;  // For each layer that pools.
};

struct Pass {
  const Workspace* workspace = nullptr;
  int items = 0;
  const Tape* tape = nullptr;
  std::function<void()> pause = [] {};  // Called between layers.
};

// What a backward pass starts from and ends in, all on the device.
struct GradientEnds {
  const Half* seeds = nullptr;     // [items, pitch]: the gradient at each pixel of the last map.
  const float* factors = nullptr;  // For each item's result.
  float* image = nullptr;
};

// For one thread at a time. Passes only put work on their stream, so several can be under way.
class Network {
 public:
  explicit Network(Plan plan);

  const Map& image() const { return plan_.maps.front(); }
  const Map& last() const { return plan_.maps.back(); }
  // The most items whose maps the kernels' 32-bit indices can reach.
  int MostItems() const;

  Workspace MakeWorkspace(int items, const StreamOptions& options) const;
  Tape MakeTape(int items, const Stream& stream) const;
  const DeviceArray<Half>& ImageIn(const Workspace& workspace) const {
    return workspace.slots[image().slot];
  }

  // Times each layer's ways of running passes of this size, and keeps the fastest.
  void Tune(const Pass& pass);

  // From ImageIn() to the workspace's means, on the host.
  void Forward(const Pass& pass);
  void Backward(const Pass& pass, const GradientEnds& ends);

 private:
  struct LayerWeights {
    DeviceArray<Half> bias;
    DeviceArray<Half> rows;   // For Blas, in both directions.
    DeviceArray<Half> tiles;  // For our own products.
    DeviceArray<Half> reversed_tiles;
    DeviceArray<Half> taps;
    DeviceArray<Half> reversed_taps;
  };

  // The ways of running a separable layer. The last also does most of the next layer's pooling.
  enum class Route : std::uint8_t { kTwoKernels, kOneKernel, kWithPooling };
  struct Timed {
    bool fused = false;
    bool pools = false;
  };

  LayerWeights Upload(const Layer& layer) const;
  Half* At(const Workspace& workspace, MapId map) const {
    return workspace.slots[plan_.maps[map].slot].data();
  }
  Window WindowOf(const Layer& layer, int items) const;
  TiledMatrix MatrixOf(std::size_t layer) const;
  Sink SinkOf(const Layer& layer, const Workspace& workspace) const;
  ProductTask PointwiseOf(std::size_t layer, const Pass& pass) const;

  Route RouteOf(std::size_t layer, const Pass& pass) const;
  void RunSeparable(std::size_t layer, const Pass& pass, Route route);
  void RunPooling(std::size_t layer, const Pass& pass, Route before);
  void RunLayer(std::size_t layer, const Pass& pass);

  // Writes the gradient of the layer's patches to the workspace.
  void ReverseProduct(std::size_t layer, const Pass& pass, const Half* source);
  void ReverseLayer(std::size_t layer, const Pass& pass, const Half* source, const Sink& sink);

  Plan plan_;
  std::size_t slot_size_ = 0;  // For one item.
  std::size_t patches_size_ = 0;
  std::vector<bool> filtered_;  // For each map: a depthwise convolution reads it.
  std::vector<LayerWeights> weights_;
  std::vector<std::map<int, Timed>> routes_;  // For each layer, by items.
  Blas blas_;
};

}  // namespace oculax::cuda
