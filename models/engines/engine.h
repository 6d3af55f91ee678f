#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "models/engines/device.h"
#include "models/network/backbone.h"

namespace oculax {

struct Batch {
  std::size_t count = 0;
  std::span<const float> pixels;      // [count, size, size, 3], scaled as the card says.
  std::span<const float> covariates;  // [count, K]. Only a foreign module reads them.
};

using Rgb = std::span<const std::uint8_t>;  // [size, size, 3]

// The first byte of an Rgb that lies where an engine reads it soonest.
using StagedPhoto = std::shared_ptr<const std::uint8_t>;

// A quarter of a Batch's bytes, for an engine that must copy them to its device.
struct PhotoBatch {
  std::span<const Rgb> photos;
  PixelScaling scaling;
  std::span<const float> covariates;  // As Batch::covariates.
};

// Points on the straight line between two photos.
struct LineBatch {
  Rgb from;
  Rgb to;
  PixelScaling scaling;
  std::span<const float> positions;   // From 0 at `from` to 1 at `to`. At least one.
  std::span<const float> weights;     // For each position.
  std::span<const float> covariates;  // As Batch::covariates, for each position.
};

struct InputGradients {
  std::vector<float> pixels;      // As Batch::pixels.
  std::vector<float> covariates;  // As Batch::covariates, or empty if the engine ignores them.
};

struct GradientHooks {
  // Given the features of the batch's item `index`, writes the output's derivative by each.
  // May be called from several threads at once.
  std::function<void(std::size_t index, std::span<const float> features,
                     std::span<float> by_feature)>
      seed;
  // Called on the caller's thread wherever the engine can pause. It may ask for features, and may
  // throw to abandon the pass.
  std::function<void()> pause = [] {};
};

// Runs a backbone. It knows nothing of heads, photos or requests. One thread calls it at a time;
// it spreads the work over its device. A failure of the device is thrown as kDeviceFault.
class Engine {
 public:
  struct Traits {
    Device device = Device::kCpu;
    std::string name;  // With its precision, such as "torchscript fp16".
    // Larger batches work, but gain nothing.
    std::size_t best_batch = 1;
    std::size_t best_gradient_batch = 1;
    double feature_tolerance = 1e-3;  // Relative to the fp32 reference, as a vector.
    bool has_gradients = true;
  };

  virtual ~Engine() = default;

  virtual Traits traits() const = 0;
  // A copy to give it in place of `photo`, or null if that gains nothing. Any thread may call this.
  virtual StagedPhoto Stage(Rgb /*photo*/) { return nullptr; }
  // For each item: its features, then each of the graph's output maps as [y, x, channel].
  virtual std::vector<float> Features(const Batch& batch) = 0;
  virtual InputGradients Gradients(const Batch& batch, const GradientHooks& hooks) = 0;

  // These two expand their input to a Batch. An engine with its own memory does that there.
  virtual std::vector<float> PhotoFeatures(const PhotoBatch& batch);
  // The weighted sum of the points' gradients, as one item.
  virtual InputGradients LineGradients(const LineBatch& batch, const GradientHooks& hooks);
};

// [positions, size]
std::vector<float> PointsBetween(std::span<const float> from, std::span<const float> to,
                                 std::span<const float> positions);
// From [weights, size] to [size].
std::vector<float> WeightedSum(std::span<const float> items, std::span<const float> weights);

}  // namespace oculax
