#include "service/fundus/model_runner.h"

#include <future>

namespace oculax {

ModelRunner::ModelRunner(const FundusModel& model, Metrics& metrics, bool warm_up)
    : model_(&model), metrics_(&metrics) {
  if (!warm_up) return;
  std::packaged_task<void()> warming([this] { WarmUp(); });
  std::future<void> warm = warming.get_future();
  thread_.Post([task = std::make_shared<decltype(warming)>(std::move(warming))] { (*task)(); });
  warm.get();
}

void ModelRunner::WarmUp() {
  const ModelInput blank{.rgb = std::vector<std::uint8_t>(model_->card.PixelCount()),
                         .covariates = model_->card.covariates.Neutral()};
  model_->Estimate({&blank});
  model_->Estimate(std::vector(model_->engine->traits().best_batch, &blank));
}

void ModelRunner::Estimate(const ModelInput& input, const Call& call, Done<LengthEstimate> done) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back({.input = &input, .call = call, .done = std::move(done)});
  }
  thread_.Post([this] { RunOneBatch(); });
}

bool ModelRunner::RunOneBatch() {
  std::vector<const ModelInput*> inputs;
  std::vector<Done<LengthEstimate>> callers;
  for (const std::size_t most = model_->engine->traits().best_batch; inputs.size() < most;) {
    std::unique_lock lock(mutex_);
    if (waiting_.empty()) break;
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      next.call.ThrowIfAbandoned();
      metrics_->TimeStage("wait_for_network", next.waited.Seconds());
      inputs.push_back(next.input);
      callers.push_back(std::move(next.done));
    } catch (const Error& error) {
      next.done(error);
    }
  }
  if (inputs.empty()) return false;
  const Stopwatch stopwatch;
  const auto outcome = Attempt([&] { return model_->Estimate(inputs); });
  metrics_->TimeStage("network", stopwatch.Seconds());
  metrics_->CountBatch(inputs.size());
  for (std::size_t i = 0; i < callers.size(); ++i) {
    if (const Error* error = std::get_if<Error>(&outcome)) {
      callers[i](*error);
    } else {
      callers[i](std::get<1>(outcome)[i]);
    }
  }
  return true;
}

void ModelRunner::Attribute(const ModelInput& input, const AttributionOptions& options,
                            const Call& call, Done<Attribution> done) {
  thread_.Post([this, &input, options, call, done = std::move(done)] {
    // The heatmap earns predictions twice the time that it takes itself, so neither starves the
    // other.
    using Clock = std::chrono::steady_clock;
    Clock::duration credit{};
    Clock::time_point resumed = Clock::now();
    const auto pause = [&] {
      const Clock::time_point paused = Clock::now();
      credit = std::min(credit, Clock::duration{}) + (2 * (paused - resumed));
      for (resumed = paused; resumed - paused < credit && RunOneBatch();) resumed = Clock::now();
      credit -= resumed - paused;
      call.ThrowIfAbandoned();
    };
    done(Attempt([&] { return IntegratedGradients(*model_, input, options, pause); }));
  });
}

}  // namespace oculax
