#include "models/engines/cuda/cuda_engine.h"

#include <algorithm>
#include <bit>

#include "core/log.h"
#include "models/engines/cuda/lanes.h"

namespace oculax {
namespace {

constexpr int kOldestArchitecture = 75;
constexpr std::size_t kBestBatch = 64;
// One batch runs, one waits and one is being prepared, with one to spare.
constexpr std::size_t kShelfPlaces = 4 * kBestBatch;
// The device idles while the first piece is uploaded, so that one is small.
constexpr std::size_t kFirstPiece = 4;
// While the host seeds one lane, the other keeps the device busy.
constexpr int kGradientLanes = 2;

template <typename Lane>
struct Lanes {
  std::vector<Lane> all;
  std::size_t piece = 0;  // The most items that each takes.
};

// Halves the pieces, and then drops lanes, until `make(index, piece)` finds memory for them all.
template <typename Lane, typename Make>
Lanes<Lane> LanesThatFit(int count, int piece, const Make& make) {
  for (const std::pair wanted(count, piece);;) {
    try {
      Lanes<Lane> lanes{.piece = static_cast<std::size_t>(piece)};
      for (int i = 0; i < count; ++i) lanes.all.push_back(make(i, piece));
      if (wanted != std::pair(count, piece))
        LogWarning("GPU memory is short: {} streams take {} images each.", count, piece);
      return lanes;
    } catch (const OutOfMemory&) {
      if (piece > 1) {
        piece /= 2;
      } else if (--count == 0) {
        throw;
      }
    }
  }
}

class CudaEngine final : public Engine {
 public:
  CudaEngine(const Card& card, const Weights& weights, const CudaTuning& tuning)
      : tuning_(tuning),
        network_(Lower(card.graph, weights, card.input.size, cuda::kChannelAlignment)),
        shelf_(std::make_shared<cuda::PhotoShelf>(kShelfPlaces, network_.image().size())) {
    const auto piece = static_cast<int>(std::bit_floor<unsigned>(Reachable(tuning.piece)));
    feature_lanes_ = LanesThatFit<cuda::FeatureLane>(tuning.lanes, piece, [&](int lane, int items) {
      return cuda::FeatureLane(network_, *shelf_, items, tuning, tuning.timed_choices && lane == 0);
    });
  }

  Traits traits() const override {
    return {.device = Device::kCuda,
            .name = "cuda fp16",
            .best_batch = kBestBatch,
            .best_gradient_batch = kBestBatch,
            .feature_tolerance = 1e-2};
  }

  StagedPhoto Stage(Rgb photo) override { return shelf_->Put(photo); }

  std::vector<float> Features(const Batch& batch) override { return Forward(batch, batch.count); }

  std::vector<float> PhotoFeatures(const PhotoBatch& batch) override {
    return Forward(batch, batch.photos.size());
  }

  InputGradients Gradients(const Batch& batch, const GradientHooks& hooks) override {
    InputGradients result{.pixels = std::vector<float>(batch.pixels.size())};
    Backward(batch, batch.count, hooks, {}, result.pixels);
    return result;
  }

  InputGradients LineGradients(const LineBatch& batch, const GradientHooks& hooks) override {
    InputGradients result{.pixels = std::vector<float>(batch.to.size())};
    Backward(batch, batch.positions.size(), hooks, batch.weights, result.pixels);
    return result;
  }

 private:
  int Reachable(int items) const { return std::max(1, std::min(items, network_.MostItems())); }

  template <typename AnyBatch>
  std::vector<float> Forward(const AnyBatch& batch, std::size_t count) {
    auto& [lanes, most] = feature_lanes_;
    std::vector<float> features(count * network_.last().channels);
    std::size_t started = 0;
    std::size_t collected = 0;
    for (std::size_t first = 0; first < count; ++started) {
      if (started == collected + lanes.size()) lanes[collected++ % lanes.size()].Collect(features);
      const std::size_t items = std::min({count - first, most, std::max(kFirstPiece, first)});
      cuda::FeatureLane& lane = lanes[started % lanes.size()];
      lane.Stage(batch, {.first = first, .count = items});
      lane.Launch();
      first += items;
    }
    while (collected < started) lanes[collected++ % lanes.size()].Collect(features);
    return features;
  }

  template <typename AnyBatch>
  void Backward(const AnyBatch& batch, std::size_t count, const GradientHooks& hooks,
                std::span<const float> weights, std::span<float> gradients) {
    auto& [lanes, most] = GradientLanes();
    const std::size_t share = std::min(most, (count + lanes.size() - 1) / lanes.size());
    for (std::size_t first = 0; first < count;) {
      std::size_t used = 0;
      for (; used < lanes.size() && first < count; ++used, first += share) {
        lanes[used].Stage(batch, {.first = first, .count = std::min(share, count - first)});
        lanes[used].LaunchForward(hooks);
      }
      for (std::size_t i = 0; i < used; ++i) lanes[i].LaunchBackward(hooks, weights);
      for (std::size_t i = 0; i < used; ++i) lanes[i].Collect(gradients);
    }
  }

  // Made for the first heatmap, apart from the others so that a paused one loses nothing.
  Lanes<cuda::GradientLane>& GradientLanes() {
    if (gradient_lanes_.all.empty()) {
      gradient_lanes_ = LanesThatFit<cuda::GradientLane>(
          kGradientLanes, Reachable(tuning_.gradient_piece), [&](int /*lane*/, int items) {
            return cuda::GradientLane(network_, *shelf_, items, tuning_);
          });
    }
    return gradient_lanes_;
  }

  CudaTuning tuning_;
  cuda::Network network_;
  std::shared_ptr<cuda::PhotoShelf> shelf_;
  Lanes<cuda::FeatureLane> feature_lanes_;
  Lanes<cuda::GradientLane> gradient_lanes_;
};

}  // namespace

bool IsCudaBuild() { return true; }

std::optional<std::string> CudaEngineProblem() {
  try {
    if (cuda::ComputeCapability() >= kOldestArchitecture) return std::nullopt;
    return std::format("the device is older than sm_{}", kOldestArchitecture);
  } catch (const Error& error) {
    return error.what();
  }
}

std::unique_ptr<Engine> MakeCudaEngine(const Card& card, const Weights& weights,
                                       const CudaTuning& tuning) {
  if (tuning.lanes < 1) throw Error(Code::kUsage, "The CUDA engine needs at least one lane.");
  return std::make_unique<CudaEngine>(card, weights, tuning);
}

}  // namespace oculax
