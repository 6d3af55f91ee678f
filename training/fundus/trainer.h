#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "training/fundus/learner.h"

namespace oculax {

struct Example {
  std::vector<std::uint8_t> rgb;  // The prepared photo.
  std::vector<float> covariates;
  float target = 0;
};

// Early stages use small images: they cost a fraction as much and teach the same filters.
struct Stage {
  int size = 0;
  int batch = 0;
  int steps = 0;
  double start_rate = 0;  // The learning rate moves in a straight line from start to end.
  double end_rate = 0;
};

struct Schedule {
  std::vector<Stage> stages;
  double weight_decay = 0;
  double positive_share = 0.5;  // Of each batch, however rare positives are.
  std::uint64_t seed = 0;
};

struct TrainingProgress {
  int step = 0;
  int steps = 0;
  double share_done = 0;  // By arithmetic, which grows with the image size.
  StepLosses losses;
};

struct TrainingRun {
  Device device = Device::kCpu;
  // Written every few minutes and at the end. A run that finds it goes on from there, and gives
  // the weights that an unbroken run would have.
  std::filesystem::path checkpoint;
  double seconds_between_checkpoints = 120;
  std::function<void(const TrainingProgress&)> on_step;
};

// Trains from random weights, and returns the backbone's and the head's.
Weights TrainNetwork(const Backbone& backbone, const std::vector<Example>& examples,
                     const Schedule& schedule, std::optional<Teacher> teacher,
                     const TrainingRun& run);

}  // namespace oculax
