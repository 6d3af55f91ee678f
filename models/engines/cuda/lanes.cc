#include "models/engines/cuda/lanes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/engines/cuda/packing.h"

namespace oculax::cuda {
namespace {

// Lifts gradients clear of fp16's subnormals. The starter's largest is then about 100.
constexpr float kGradientGain = 64;

// fp16 overflows where fp32 would not, so the CPU should take over.
void RequireFinite(std::span<const float> values) {
  int overflowed = 0;  // Without a branch, so that the loop is vectorised.
  for (const float value : values) overflowed |= static_cast<int>(!std::isfinite(value));
  if (overflowed != 0) throw Error(Code::kDeviceFault, "The model overflows fp16 on CUDA.");
}

}  // namespace

Lane::Lane(Network& network, const PhotoShelf& shelf, int items, const StreamOptions& options)
    : network_(&network),
      shelf_(&shelf),
      workspace_(network.MakeWorkspace(items, options)),
      photos_(std::max(items, 2) * network.image().size(), stream()),  // A line has two ends.
      positions_(items, stream()) {}

void Lane::Begin(const Piece& piece) {
  stream().Wait();  // An abandoned pass may still be reading the pinned memory.
  piece_ = piece;
}

void Lane::Stage(const Batch& batch, const Piece& piece) {
  Begin(piece);
  const std::size_t size = network().image().size();
  const std::vector<Half> image =
      ToHalves(batch.pixels.subspan(piece.first * size, piece.count * size));
  network().ImageIn(workspace_).Upload(image, stream());
  stream().Wait();
}

void Lane::Stage(const PhotoBatch& batch, const Piece& piece) {
  Begin(piece);
  StagePhotos(batch.photos.subspan(piece.first, piece.count), batch.scaling, nullptr);
}

void Lane::Stage(const LineBatch& batch, const Piece& piece) {
  Begin(piece);
  std::ranges::copy(batch.positions.subspan(piece.first, piece.count), positions_.host().begin());
  positions_.Upload(piece.count, stream());
  StagePhotos(std::array{batch.from, batch.to}, batch.scaling, positions_.device());
}

void Lane::StagePhotos(std::span<const Rgb> photos, const PixelScaling& scaling,
                       const float* positions) {
  const Map& image = network().image();
  for (std::size_t i = 0; i < photos.size(); ++i) {
    if (photos[i].size() != image.size())
      throw Error(Code::kFailed, "A photo was prepared for a model of another size.");
    const std::span<std::uint8_t> twin = photos_.host().subspan(i * image.size(), image.size());
    const bool pinned = shelf_->Holds(photos[i]);
    if (!pinned) std::ranges::copy(photos[i], twin.begin());
    photos_.Upload(pinned ? photos[i] : twin, i * image.size(), stream());
  }
  ScaleTask task{.items = static_cast<int>(piece_.count),
                 .pixels = image.pixels(),
                 .rgb = photos_.device(),
                 .positions = positions,
                 .image = network().ImageIn(workspace_).data()};
  // The scaling is a straight line, which black and white fix.
  std::array<float, 6> ends{};
  scaling.Apply(std::array<std::uint8_t, 6>{0, 0, 0, 255, 255, 255}, ends);
  for (int c = 0; c < 3; ++c) {
    task.offset[c] = ends[c];
    task.gain[c] = (ends[3 + c] - ends[c]) / 255;
  }
  Scale(task, stream());
}

std::span<const float> Lane::FeaturesOf(std::size_t item) const {
  const Map& last = network().last();
  const auto features = workspace_.means.host().subspan(item * last.pitch, last.channels);
  RequireFinite(features);
  return features;
}

FeatureLane::FeatureLane(Network& network, const PhotoShelf& shelf, int items,
                         const CudaTuning& tuning, bool tune)
    : Lane(network, shelf, items, {.urgent = true, .early_launch = tuning.early_launch}) {
  for (int size = 1; size <= items; size *= 2) {
    const Pass pass{.workspace = &workspace(), .items = size};
    if (tune) network.Tune(pass);
    network.Forward(pass);
    if (tuning.graphs) recordings_.try_emplace(size, stream(), [&] { network.Forward(pass); });
  }
  stream().Wait();
}

void FeatureLane::Launch() {
  const int items = static_cast<int>(piece().count);
  if (recordings_.empty()) {
    network().Forward({.workspace = &workspace(), .items = items});
  } else {
    recordings_.lower_bound(items)->second.Replay(stream());
  }
}

void FeatureLane::Collect(std::span<float> features) const {
  stream().Wait();
  const std::size_t width = network().last().channels;
  for (std::size_t i = 0; i < piece().count; ++i)
    std::ranges::copy(FeaturesOf(i), features.subspan((piece().first + i) * width).begin());
}

GradientLane::GradientLane(Network& network, const PhotoShelf& shelf, int items,
                           const CudaTuning& tuning)
    : Lane(network, shelf, items, {.early_launch = tuning.early_launch}),
      tape_(network.MakeTape(items, stream())),
      seeds_(static_cast<std::size_t>(items) * network.last().pitch, stream()),
      factors_(items, stream()),
      gradients_(items * network.image().size(), stream()) {}

Pass GradientLane::PassWith(const GradientHooks& hooks) const {
  return {.workspace = &workspace(),
          .items = static_cast<int>(piece().count),
          .tape = &tape_,
          .pause = hooks.pause};
}

void GradientLane::LaunchForward(const GradientHooks& hooks) { network().Forward(PassWith(hooks)); }

void GradientLane::LaunchBackward(const GradientHooks& hooks, std::span<const float> weights) {
  const Map& last = network().last();
  const auto [first, count] = piece();
  stream().Wait();
  std::vector<float> seed(last.pitch);
  for (std::size_t i = 0; i < count; ++i) {
    hooks.seed(first + i, FeaturesOf(i), std::span(seed).first(last.channels));
    const float unit = ScaleSeed(seed, last) / kGradientGain;
    for (float& value : seed) value *= kGradientGain;
    factors_.host()[i] = unit * (weights.empty() ? 1 : weights[first + i]);
    ToHalves(seed, seeds_.host().subspan(i * last.pitch));
  }
  seeds_.Upload(count * last.pitch, stream());
  factors_.Upload(count, stream());
  network().Backward(PassWith(hooks), {seeds_.device(), factors_.device(), gradients_.device()});

  const std::size_t size = network().image().size();
  results_ = weights.empty() ? piece() : Piece{.count = 1};
  if (!weights.empty())
    SumItems({static_cast<int>(count), static_cast<int>(size), gradients_.device()}, stream());
  gradients_.Download(results_.count * size, stream());
}

void GradientLane::Collect(std::span<float> gradients) const {
  stream().Wait();
  const std::size_t size = network().image().size();
  const std::span<const float> results = gradients_.host().first(results_.count * size);
  RequireFinite(results);
  const std::span<float> sums = gradients.subspan(results_.first * size, results.size());
  std::ranges::transform(results, sums, sums.begin(), std::plus{});
}

}  // namespace oculax::cuda
