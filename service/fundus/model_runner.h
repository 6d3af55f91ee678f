#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "models/attribution/integrated_gradients.h"
#include "models/fundus_model.h"
#include "service/runtime/call.h"
#include "service/runtime/monitor.h"
#include "service/runtime/worker_pool.h"

namespace oculax {

// The one thread that drives a model. It never waits to fill a batch: it takes what has queued up
// while the last one ran. Heatmaps run one at a time, and let predictions through as they go.
//
// Thread-safe. The model, and each input until its `done` is called, must stay alive.
class ModelRunner {
 public:
  // With `warm_up`, it returns when the thread has run each kind of work once, so that no request
  // pays for a first time.
  ModelRunner(const FundusModel& model, Metrics& metrics, bool warm_up = true);

  void Estimate(const ModelInput& input, const Call& call, Done<LengthEstimate> done);
  void Attribute(const ModelInput& input, const AttributionOptions& options, const Call& call,
                 Done<Attribution> done);

 private:
  struct Waiting {
    const ModelInput* input;
    Call call;
    Done<LengthEstimate> done;
    Stopwatch waited;
  };

  void WarmUp();
  // Whether any prediction was waiting.
  bool RunOneBatch();

  const FundusModel* model_;
  Metrics* metrics_;
  std::mutex mutex_;
  std::deque<Waiting> waiting_;
  WorkerPool thread_{1};
};

}  // namespace oculax
