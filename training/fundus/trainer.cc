#include "training/fundus/trainer.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "core/error.h"
#include "core/machine.h"
#include "models/network/head_weights.h"
#include "training/fundus/augment.h"

namespace oculax {
namespace {

constexpr const char* kCheckpointFormat = "1";

Weights RandomWeights(const Graph& graph, std::size_t covariates, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Weights weights;
  for (const auto& [name, shape] : ModelWeightShapes(graph, covariates)) {
    const bool ones =
        shape.size() == 1 && (name.ends_with(".weight") || name.ends_with(".running_var"));
    std::vector<float> values(ElementCount(shape), ones ? 1 : 0);
    if (shape.size() == 4) {
      std::normal_distribution<float> normal(
          0, 1 / std::sqrt(static_cast<float>(shape[1] * shape[2] * shape[3])));
      std::ranges::generate(values, [&] { return normal(random); });
    }
    weights[name] = {.shape = shape, .values = std::move(values)};
  }
  // Each residual block starts as its shortcut alone, so that the deep stack trains at once.
  for (const Op& op : graph.ops) {
    if (op.kind != OpKind::kAdd || graph.ops[op.input - 1].kind != OpKind::kBatchNorm) continue;
    std::ranges::fill(weights.at(graph.ops[op.input - 1].name + ".weight").values, 0);
  }
  return weights;
}

// Tells one run from another, so that a checkpoint is never resumed on other data or settings.
std::string Fingerprint(const Backbone& backbone, const std::vector<Example>& examples,
                        const Schedule& schedule, const std::optional<Teacher>& teacher) {
  std::string text =
      std::format("{} {} {} {} {}", backbone.graph.ops.size(), schedule.weight_decay,
                  schedule.positive_share, schedule.seed, teacher ? teacher->loss_weight : 0);
  for (const auto& [size, batch, steps, start_rate, end_rate] : schedule.stages) {
    text += std::format(" {} {} {} {} {}", size, batch, steps, start_rate, end_rate);
  }
  for (const Example& example : examples) {
    text += Sha256({reinterpret_cast<const char*>(example.rgb.data()), example.rgb.size()});
    text += std::format(" {}", example.target);
    for (const float covariate : example.covariates) text += std::format(" {}", covariate);
  }
  return Sha256(text);
}

// A step's batch depends on the seed and the step alone, which is what makes resuming exact.
class Sampler {
 public:
  Sampler(const std::vector<Example>& examples, const Schedule& schedule) : schedule_(&schedule) {
    for (const Example& example : examples)
      by_class_.at(example.target > 0 ? 1 : 0).push_back(&example);
    if (by_class_[0].empty() || by_class_[1].empty()) {
      throw Error(Code::kInvalidInput, "Training needs photos of both classes.");
    }
  }

  TrainingBatch Draw(const Stage& stage, int step) const {
    const std::size_t bytes = std::size_t{3} * stage.size * stage.size;
    TrainingBatch batch{.size = stage.size,
                        .rgb = std::vector<std::uint8_t>(bytes * stage.batch),
                        .covariates = {},
                        .targets = {}};
    std::vector<const Example*> chosen(stage.batch);
    ParallelFor(chosen.size(), [&](std::size_t slot) {
      std::seed_seq seed{schedule_->seed, static_cast<std::uint64_t>(step), std::uint64_t{slot}};
      std::mt19937_64 random(seed);
      const auto& pool =
          by_class_.at(static_cast<double>(slot) < schedule_->positive_share * stage.batch ? 1 : 0);
      chosen[slot] = pool[random() % pool.size()];
      std::ranges::copy(Augment(chosen[slot]->rgb, stage.size, random), &batch.rgb[slot * bytes]);
    });
    for (const Example* example : chosen) {
      batch.covariates.insert(batch.covariates.end(), example->covariates.begin(),
                              example->covariates.end());
      batch.targets.push_back(example->target);
    }
    return batch;
  }

 private:
  const Schedule* schedule_;
  std::array<std::vector<const Example*>, 2> by_class_;
};

struct Checkpoint {
  Weights state;
  int steps_done = 0;
};

Checkpoint ReadCheckpoint(const std::filesystem::path& path, const std::string& fingerprint) {
  Metadata saved;
  Weights state = FromSafetensors(ReadFile(path, kMaxModelBytes), &saved);
  if (saved["format_version"] != kCheckpointFormat || saved["fingerprint"] != fingerprint) {
    throw Error(Code::kFailed,
                "{} is from a run with other photos or settings. Move it away to start afresh.",
                path.string());
  }
  return {.state = std::move(state), .steps_done = std::stoi(saved["steps_done"])};
}

double StepCost(const Stage& stage) { return 1.0 * stage.batch * stage.size * stage.size; }

}  // namespace

Weights TrainNetwork(const Backbone& backbone, const std::vector<Example>& examples,
                     const Schedule& schedule, std::optional<Teacher> teacher,
                     const TrainingRun& run) {
  using Clock = std::chrono::steady_clock;
  const Sampler sampler(examples, schedule);
  const std::size_t covariates = examples.front().covariates.size();
  const std::string fingerprint = Fingerprint(backbone, examples, schedule, teacher);
  const Checkpoint start =
      exists(run.checkpoint)
          ? ReadCheckpoint(run.checkpoint, fingerprint)
          : Checkpoint{.state = RandomWeights(backbone.graph, covariates, schedule.seed)};
  Learner learner(backbone, start.state, std::move(teacher), schedule.weight_decay, run.device);

  TrainingProgress progress;
  double total_cost = 0;
  for (const Stage& stage : schedule.stages) {
    progress.steps += stage.steps;
    total_cost += stage.steps * StepCost(stage);
  }
  Clock::time_point saved_at = Clock::now();
  for (const Stage& stage : schedule.stages) {
    for (int i = 0; i < stage.steps; ++i) {
      progress.share_done += StepCost(stage) / total_cost;
      if (++progress.step <= start.steps_done) continue;
      const double rate = std::lerp(stage.start_rate, stage.end_rate, (i + 0.5) / stage.steps);
      progress.losses = learner.Step(sampler.Draw(stage, progress.step), rate);
      if (progress.step == progress.steps ||
          Clock::now() - saved_at >=
              std::chrono::duration<double>(run.seconds_between_checkpoints)) {
        WriteFile(run.checkpoint, ToSafetensors(learner.State(), Storage::kFloat32,
                                                {{"format_version", kCheckpointFormat},
                                                 {"fingerprint", fingerprint},
                                                 {"steps_done", std::to_string(progress.step)}}));
        saved_at = Clock::now();
      }
      if (run.on_step) run.on_step(progress);
    }
  }
  return SelectWeights(learner.State(), ModelWeightShapes(backbone.graph, covariates));
}

}  // namespace oculax
