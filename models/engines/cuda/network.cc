#include "models/engines/cuda/network.h"

#include <algorithm>
#include <limits>

#include "core/machine.h"
#include "models/engines/cuda/packing.h"

namespace oculax::cuda {
namespace {

bool IsSeparable(const Layer& layer) { return !layer.depthwise.empty(); }
bool CanFuse(const Layer& layer) { return IsSeparable(layer) && layer.depth <= kMaxSeparableDepth; }

// Whether only the next layer reads its map, and pools it as FinishPooling() does.
bool CanBeginPooling(const Plan& plan, std::size_t index) {
  const Layer& layer = plan.layers[index];
  if (!CanFuse(layer) || layer.residual || index + 1 == plan.layers.size()) return false;
  const Layer& next = plan.layers[index + 1];
  const auto reads = [&](const Layer& other) {
    return other.input == layer.output || other.residual == layer.output;
  };
  const int side = plan.maps[layer.output].side;
  return next.kind == Layer::kMaxPool && next.stride == 2 && next.padding == 1 && reads(next) &&
         std::ranges::count_if(plan.layers, reads) == 1 && PartialMapSide(side) <= side;
}

// Whether its gradient is a convolution. The others go by way of the gradient of their patches.
bool ReversesAsConvolution(const Layer& layer) {
  return layer.kind == Layer::kConv && !IsSeparable(layer) && layer.stride == 1 && layer.input != 0;
}

// Blas has no ReLU, so a separable layer leaves its own to those that read its map.
bool AwaitsRelu(const Plan& plan, MapId map) {
  const auto maker = std::ranges::find(plan.layers, map, &Layer::output);
  return plan.maps[map].rectified && maker != plan.layers.end() && IsSeparable(*maker);
}

// Both backbones pass. A card may hold any graph.
void RequireKernelsFor(const Plan& plan) {
  for (const Layer& layer : plan.layers) {
    const bool reads_image = layer.input == 0;
    const bool window_fits = layer.kind == Layer::kMaxPool
                                 ? layer.kernel == kPoolWindow && !reads_image
                                 : layer.kernel <= kMaxWindow && layer.padding < layer.kernel;
    const bool misses_relu = (layer.kind == Layer::kMaxPool && AwaitsRelu(plan, layer.input)) ||
                             (layer.residual && AwaitsRelu(plan, *layer.residual));
    if (!window_fits || misses_relu || layer.residual == 0 || reads_image != (layer.output == 1) ||
        (reads_image && (IsSeparable(layer) || layer.relu_before))) {
      throw Error(Code::kFailed, "The CUDA engine has no kernel for layer {} of this model.",
                  layer.output);
    }
  }
}

std::uint8_t* SignsIn(const Pass& pass, MapId map) {
  return pass.tape != nullptr ? pass.tape->signs[map].data() : nullptr;
}

}  // namespace

Network::Network(Plan plan)
    : plan_(std::move(plan)),
      slot_size_(std::ranges::max(plan_.slot_sizes)),
      filtered_(plan_.maps.size()),
      weights_(plan_.layers.size()),
      routes_(plan_.layers.size()) {
  RequireKernelsFor(plan_);
  for (Layer& layer : plan_.layers) {
    layer.relu_before |= AwaitsRelu(plan_, layer.input);
    if (IsSeparable(layer)) filtered_[layer.input] = true;
    const std::size_t pixels = plan_.maps[layer.output].pixels();
    if (!ReversesAsConvolution(layer))
      patches_size_ = std::max(patches_size_, pixels * layer.depth);
  }
  ParallelFor(weights_.size(), [&](std::size_t i) {
    weights_[i] = Upload(plan_.layers[i]);
    plan_.layers[i].matrix = std::vector<float>();
  });
}

Network::LayerWeights Network::Upload(const Layer& layer) const {
  if (layer.kind != Layer::kConv) return {};
  const Stream stream;
  const auto upload = [&](const std::vector<Half>& values) {
    return DeviceArray<Half>(values, stream);
  };
  LayerWeights weights{.bias = upload(ToHalves(layer.bias)),
                       .taps = upload(ToHalves(layer.depthwise)),
                       .reversed_taps = upload(ToHalves(ReversedTaps(layer.depthwise)))};
  if (!IsSeparable(layer) || CanFuse(layer))
    weights.tiles = upload(Tiled(layer.matrix, layer.depth));
  if (ReversesAsConvolution(layer)) {
    const int taps = layer.kernel * layer.kernel;
    weights.reversed_tiles =
        upload(Tiled(ReversedMatrix(layer.matrix, taps, plan_.maps[layer.input].pitch),
                     taps * plan_.maps[layer.output].pitch));
  } else {
    weights.rows = upload(ToHalves(layer.matrix));
  }
  return weights;
}

int Network::MostItems() const {
  return static_cast<int>(std::numeric_limits<int>::max() / std::max(slot_size_, patches_size_));
}

Workspace Network::MakeWorkspace(int items, const StreamOptions& options) const {
  Workspace workspace{.stream = Stream(options)};
  const Stream& stream = workspace.stream;
  while (workspace.slots.size() < plan_.slot_sizes.size())
    workspace.slots.emplace_back(items * slot_size_, stream);
  workspace.patches = {items * patches_size_, stream};
  workspace.blas_scratch = {Blas::kScratchBytes, stream};
  workspace.means = {static_cast<std::size_t>(items) * last().pitch, stream};
  return workspace;
}

Tape Network::MakeTape(int items, const Stream& stream) const {
  std::vector<bool> gates(plan_.maps.size());
  gates.back() = last().rectified;
  for (const ReverseStep& step : plan_.reverse) {
    if (step.gated) gates[step.target] = true;
  }
  Tape tape;
  for (std::size_t i = 0; i < gates.size(); ++i)
    tape.signs.emplace_back(gates[i] ? items * plan_.maps[i].size() / kVectorChannels : 0, stream);
  for (const Layer& layer : plan_.layers) {
    tape.choices.emplace_back(
        layer.kind == Layer::kMaxPool ? items * plan_.maps[layer.output].size() : 0, stream);
  }
  return tape;
}

Window Network::WindowOf(const Layer& layer, int items) const {
  const Map& from = plan_.maps[layer.input];
  const Map& to = plan_.maps[layer.output];
  return {items, from.side, from.pitch, to.side, layer.kernel, layer.stride, layer.padding};
}

TiledMatrix Network::MatrixOf(std::size_t layer) const {
  return {.tiles = weights_[layer].tiles.data(),
          .bias = weights_[layer].bias.data(),
          .outputs = plan_.maps[plan_.layers[layer].output].pitch,
          .depth = plan_.layers[layer].depth};
}

Sink Network::SinkOf(const Layer& layer, const Workspace& workspace) const {
  return {.map = At(workspace, layer.output),
          .addend = layer.residual ? At(workspace, *layer.residual) : nullptr,
          .relu = plan_.maps[layer.output].rectified && !IsSeparable(layer)};
}

ProductTask Network::PointwiseOf(std::size_t layer, const Pass& pass) const {
  const Map& output = plan_.maps[plan_.layers[layer].output];
  const Sink sink = SinkOf(plan_.layers[layer], *pass.workspace);
  return {.pixels = pass.items * output.pixels(),
          .depth = plan_.layers[layer].depth,
          .outputs = output.pitch,
          .input = pass.workspace->patches.data(),
          .matrix = weights_[layer].rows.data(),
          .bias = weights_[layer].bias.data(),
          .addend = sink.addend,
          .output = sink.map};
}

void Network::Tune(const Pass& pass) {
  const Stream& stream = pass.workspace->stream;
  for (std::size_t i = 0; i < plan_.layers.size(); ++i) {
    if (!IsSeparable(plan_.layers[i])) continue;
    blas_.Tune(PointwiseOf(i, pass), pass.workspace->blas_scratch.data(), stream);
    if (!CanFuse(plan_.layers[i])) continue;
    const bool pools = CanBeginPooling(plan_, i);
    const auto time = [&](Route route) {
      return Milliseconds(stream, [&] {
        RunSeparable(i, pass, route);
        if (pools) RunPooling(i + 1, pass, route);
      });
    };
    const float fused = time(Route::kOneKernel);
    const float apart = time(Route::kTwoKernels);
    routes_[i][pass.items] = {
        .fused = fused <= apart,
        .pools = pools && time(Route::kWithPooling) <= std::min(fused, apart)};
  }
}

Network::Route Network::RouteOf(std::size_t layer, const Pass& pass) const {
  const auto larger = routes_[layer].upper_bound(pass.items);
  const Timed timed = larger != routes_[layer].begin()
                          ? std::prev(larger)->second
                          : Timed{CanFuse(plan_.layers[layer]), CanBeginPooling(plan_, layer)};
  // A backward pass needs the pooling's choices, which partial maxima lose.
  if (timed.pools && pass.tape == nullptr) return Route::kWithPooling;
  return timed.fused ? Route::kOneKernel : Route::kTwoKernels;
}

void Network::RunPooling(std::size_t layer, const Pass& pass, Route before) {
  const Layer& step = plan_.layers[layer];
  const Workspace& workspace = *pass.workspace;
  Window window = WindowOf(step, pass.items);
  const Half* const input = At(workspace, step.input);
  Half* const output = At(workspace, step.output);
  if (before == Route::kWithPooling) {
    window.input_side = PartialMapSide(window.input_side);
    FinishPooling({window, input, output}, workspace.stream);
    return;
  }
  std::uint8_t* const choices = pass.tape != nullptr ? pass.tape->choices[layer].data() : nullptr;
  MaxPool({window, input, output, choices}, workspace.stream);
}

void Network::RunSeparable(std::size_t layer, const Pass& pass, Route route) {
  const bool fused = route != Route::kTwoKernels;
  const Layer& step = plan_.layers[layer];
  const Workspace& workspace = *pass.workspace;
  const DepthwiseTask depthwise{
      .window = WindowOf(step, pass.items),
      .input = At(workspace, step.input),
      .relu_before = step.relu_before,
      .taps = weights_[layer].taps.data(),
      .input_signs = SignsIn(pass, step.input),
      .sink = fused ? SinkOf(step, workspace) : Sink{.map = workspace.patches.data()}};
  if (fused) {
    Separable({depthwise, MatrixOf(layer), route == Route::kWithPooling}, workspace.stream);
    return;
  }
  Depthwise(depthwise, workspace.stream);
  blas_.Multiply(PointwiseOf(layer, pass), workspace.blas_scratch.data(), workspace.stream);
}

void Network::RunLayer(std::size_t layer, const Pass& pass) {
  const Layer& step = plan_.layers[layer];
  const Workspace& workspace = *pass.workspace;
  if (IsSeparable(step)) {
    RunSeparable(layer, pass, RouteOf(layer, pass));
  } else if (step.kind == Layer::kConv) {
    Convolve({.window = WindowOf(step, pass.items),
              .input = At(workspace, step.input),
              .relu_before = step.relu_before,
              .matrix = MatrixOf(layer),
              .sink = SinkOf(step, workspace)},
             workspace.stream);
  } else {
    RunPooling(layer, pass, RouteOf(layer - 1, pass));
  }
}

void Network::Forward(const Pass& pass) {
  const Workspace& workspace = *pass.workspace;
  for (std::size_t i = 0; i < plan_.layers.size(); ++i) {
    pass.pause();
    RunLayer(i, pass);
    // A depthwise convolution notes the signs of its input as it reads it.
    const MapId made = plan_.layers[i].output;
    if (SignsIn(pass, made) == nullptr || filtered_[made]) continue;
    Signs({.map = At(workspace, made),
           .vectors = static_cast<int>(pass.items * plan_.maps[made].size() / kVectorChannels),
           .signs = SignsIn(pass, made)},
          workspace.stream);
  }
  Mean({.items = pass.items,
        .pixels = last().pixels(),
        .pitch = last().pitch,
        .map = workspace.slots[last().slot].data(),
        .means = workspace.means.device(),
        .relu_before = last().rectified},
       workspace.stream);
  workspace.means.Download(static_cast<std::size_t>(pass.items) * last().pitch, workspace.stream);
}

void Network::ReverseProduct(std::size_t layer, const Pass& pass, const Half* source) {
  const Map& output = plan_.maps[plan_.layers[layer].output];
  blas_.Multiply({.pixels = pass.items * output.pixels(),
                  .depth = output.pitch,
                  .outputs = plan_.layers[layer].depth,
                  .input = source,
                  .matrix = weights_[layer].rows.data(),
                  .backward = true,
                  .output = pass.workspace->patches.data()},
                 pass.workspace->blas_scratch.data(), pass.workspace->stream);
}

void Network::ReverseLayer(std::size_t layer, const Pass& pass, const Half* source,
                           const Sink& sink) {
  const Layer& step = plan_.layers[layer];
  const Stream& stream = pass.workspace->stream;
  const Window window = WindowOf(step, pass.items);
  const Half* const patches = pass.workspace->patches.data();
  if (step.kind == Layer::kMaxPool) {
    Spread({window, source, pass.tape->choices[layer].data(), sink}, stream);
  } else if (ReversesAsConvolution(step)) {
    const int pitch = plan_.maps[step.output].pitch;
    Convolve({.window = {.items = pass.items,
                         .input_side = window.output_side,
                         .pitch = pitch,
                         .output_side = window.input_side,
                         .kernel = step.kernel,
                         .padding = step.kernel - 1 - step.padding},
              .input = source,
              .matrix = {.tiles = weights_[layer].reversed_tiles.data(),
                         .outputs = window.pitch,
                         .depth = step.kernel * step.kernel * pitch},
              .sink = sink},
             stream);
  } else if (IsSeparable(step)) {
    ReverseProduct(layer, pass, source);
    const Half* const taps = weights_[layer].reversed_taps.data();
    Depthwise({.window = window, .input = patches, .taps = taps, .sink = sink}, stream);
  } else {
    ReverseProduct(layer, pass, source);
    Spread({.window = window, .source = patches, .sink = sink}, stream);
  }
}

void Network::Backward(const Pass& pass, const GradientEnds& ends) {
  const Workspace& workspace = *pass.workspace;
  std::vector<Half*> slots(workspace.slots.size());
  std::ranges::transform(workspace.slots, slots.begin(), &DeviceArray<Half>::data);
  std::vector<Half*> gradients(plan_.maps.size());
  gradients.back() = slots[last().slot];
  Broadcast({pass.items, last().pixels(), last().pitch, ends.seeds,
             Sink{.map = gradients.back(), .gate = pass.tape->signs.back().data()}},
            workspace.stream);
  for (const ReverseStep& step : std::span(plan_.reverse).first(plan_.reverse.size() - 1)) {
    pass.pause();
    const Layer& layer = plan_.layers[step.layer];
    const Map& target = plan_.maps[step.target];
    // A residual's gradient equals the output's, which no later layer needs, so it takes its slot.
    const bool hand_over =
        step.to_residual && !step.gated && !step.accumulate && step.target != layer.input;
    if (hand_over) std::swap(slots[target.slot], slots[plan_.maps[layer.output].slot]);
    gradients[step.target] = slots[target.slot];
    const Sink sink{.map = gradients[step.target],
                    .gate = step.gated ? SignsIn(pass, step.target) : nullptr,
                    .addend = step.accumulate ? gradients[step.target] : nullptr};
    if (!step.to_residual) {
      ReverseLayer(step.layer, pass, gradients[layer.output], sink);
    } else if (!hand_over) {
      const Window same_pixel{pass.items, target.side, target.pitch, target.side};
      Spread({.window = same_pixel, .source = gradients[layer.output], .sink = sink},
             workspace.stream);
    }
  }
  const Layer& first = plan_.layers.front();
  ReverseProduct(0, pass, gradients[first.output]);
  ImageGradient({WindowOf(first, pass.items), workspace.patches.data(), first.depth, ends.factors,
                 ends.image},
                workspace.stream);
}

}  // namespace oculax::cuda
