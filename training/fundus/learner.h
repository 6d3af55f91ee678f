#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/engines/device.h"
#include "models/network/backbone.h"
#include "models/network/weights.h"

namespace oculax {

struct TrainingBatch {
  int size = 0;
  std::vector<std::uint8_t> rgb;  // [N, size, size, 3]
  std::vector<float> covariates;  // [N, K]
  std::vector<float> targets;     // [N], each 0 or 1.
};

// A pretrained network whose feature maps the learner also learns to reproduce. A label is one
// bit a photo, while the maps are thousands of numbers, so training from scratch gets far shorter.
struct Teacher {
  Backbone backbone;
  Weights weights;
  double loss_weight = 1;
};

struct StepLosses {
  double target = 0;
  double teacher = 0;
};

// A backbone and its head under AdamW, in bfloat16 where the device has it. Not thread-safe.
class Learner {
 public:
  // `state` is a model's weights, or an earlier State().
  Learner(Backbone backbone, const Weights& state, std::optional<Teacher> teacher,
          double weight_decay, Device device);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  StepLosses Step(const TrainingBatch& batch, double learning_rate);

  // The weights, and all else that training needs in order to go on exactly as it would have.
  Weights State() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace oculax
