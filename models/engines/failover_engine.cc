#include "models/engines/failover_engine.h"

#include <atomic>
#include <utility>

#include "core/log.h"
#include "models/engines/out_of_memory.h"

namespace oculax {
namespace {

class FailoverEngine final : public Engine {
 public:
  FailoverEngine(std::unique_ptr<Engine> first, Failover failover)
      : first_(std::move(first)), failover_(std::move(failover)), current_(first_.get()) {}

  Traits traits() const override { return current_.load()->traits(); }

  StagedPhoto Stage(Rgb photo) override { return first_->Stage(photo); }

  std::vector<float> Features(const Batch& batch) override {
    return Run([&](Engine& engine) { return engine.Features(batch); });
  }

  InputGradients Gradients(const Batch& batch, const GradientHooks& hooks) override {
    return Run([&](Engine& engine) { return engine.Gradients(batch, hooks); });
  }

  std::vector<float> PhotoFeatures(const PhotoBatch& batch) override {
    return Run([&](Engine& engine) { return engine.PhotoFeatures(batch); });
  }

  InputGradients LineGradients(const LineBatch& batch, const GradientHooks& hooks) override {
    return Run([&](Engine& engine) { return engine.LineGradients(batch, hooks); });
  }

 private:
  enum class State : std::uint8_t { kSound, kWasShort, kBroken };

  template <typename Call>
  std::invoke_result_t<Call, Engine&> Run(const Call& call) {
    try {
      if (state_ == State::kWasShort) {
        failover_.check(*first_);
        state_ = State::kSound;
      }
      if (state_ == State::kSound) return RunOn(*first_, call);
    } catch (const OutOfMemory& shortage) {
      LogWarning("The CPU takes one call. {}", shortage.what());
      if (state_ != State::kBroken) state_ = State::kWasShort;  // A call in a pause may break it.
    } catch (const Error& fault) {
      if (fault.code() != Code::kDeviceFault) throw;
      if (std::exchange(state_, State::kBroken) != State::kBroken)
        LogWarning("CUDA failed, so the work moves to the CPU. {}", fault.what());
    }
    if (!second_) second_ = failover_.make_second();
    return RunOn(*second_, call);
  }

  template <typename Call>
  std::invoke_result_t<Call, Engine&> RunOn(Engine& engine, const Call& call) {
    auto answer = call(engine);
    current_ = &engine;
    return answer;
  }

  std::unique_ptr<Engine> first_;  // Kept, since a paused gradient pass may still be inside it.
  std::unique_ptr<Engine> second_;
  Failover failover_;
  State state_ = State::kSound;
  std::atomic<Engine*> current_;
};

}  // namespace

std::unique_ptr<Engine> WithFailover(std::unique_ptr<Engine> first, Failover failover) {
  return std::make_unique<FailoverEngine>(std::move(first), std::move(failover));
}

}  // namespace oculax
