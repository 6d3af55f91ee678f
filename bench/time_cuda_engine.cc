// Times the CUDA engine from 8-bit photos on the host to answers on the host. Each line of input
// asks for one median, in milliseconds:
//
//   network|heatmap COUNT SECONDS [LANES PIECE GRADIENT_PIECE EARLY_LAUNCH TIMED_CHOICES]
//
// With SECONDS of 0 it times one run, to which it confines a profiler. It runs the network that is
// served by default, or with --uncompressed before the photos the full one.
//
// It stays loaded between lines, so that bench/gpu.py can let it and its peers take turns.

#include <dlfcn.h>

#include <chrono>
#include <iostream>
#include <sstream>

#include "core/error.h"
#include "core/machine.h"
#include "core/statistics.h"
#include "models/attribution/integrated_gradients.h"
#include "models/engines/cuda/cuda_engine.h"
#include "models/engines/known_answer.h"
#include "models/network/narrowing.h"
#include "service/starter_models.h"

namespace oculax {
namespace {

// This program is linked without CUDA, which the engine's library brings.
void CallRuntime(const char* function) {
  reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, function))();
}

Regressor ReadStarter(bool compressed) {
  const ModelFile file = ModelFile::Open(ModelOrStarter({}, "starter-fundus.pt"));
  if (compressed) return CompressedRegressor(file.card(), file.ReadCompressed());
  return {file.card(), file.ReadWeights()};
}

double MedianMilliseconds(double seconds, const std::function<void(std::size_t)>& run) {
  using Clock = std::chrono::steady_clock;
  run(0);
  if (seconds == 0) CallRuntime("cudaProfilerStart");
  std::vector<double> times;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (times.empty() || Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    run(times.size() + 1);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  if (seconds == 0) CallRuntime("cudaProfilerStop");
  return Quantile(times, 0.5);
}

class Timer {
 public:
  Timer(std::span<char*> photos, bool compressed) : starter_(ReadStarter(compressed)) {
    // Copies, so that a batch is staged from memory as in a server, and not from the cache.
    while (inputs_.size() < kInputs) {
      inputs_.push_back(
          inputs_.size() < photos.size()
              ? ModelInput{model_.Prepare(ReadFile(photos[inputs_.size()], kMaxPhotoBytes)).rgb,
                           model_.card.covariates.Neutral()}
              : inputs_[inputs_.size() % photos.size()]);
    }
  }

  double Answer(std::istringstream request) {
    std::string work;
    int count = 0;
    double seconds = 0;
    std::string tuning;
    request >> work >> count >> seconds;
    std::getline(request, tuning);
    if (!model_.engine || tuning != tuning_) Retune(tuning);
    return MedianMilliseconds(seconds, [&](std::size_t turn) {
      if (work == "heatmap") {
        IntegratedGradients(model_, inputs_[turn % kInputs], {.steps = count}, [] {});
        return;
      }
      std::vector<const ModelInput*> batch(count);
      for (std::size_t i = 0; i < batch.size(); ++i)
        batch[i] = &inputs_[((turn * count) + i) % kInputs];
      model_.Estimate(batch);
    });
  }

 private:
  static constexpr std::size_t kInputs = 128;

  void Retune(const std::string& words) {
    CudaTuning tuning;
    std::istringstream(words) >> tuning.lanes >> tuning.piece >> tuning.gradient_piece >>
        tuning.early_launch >> tuning.timed_choices;
    model_.engine = MakeCudaEngine(starter_.card, starter_.weights, tuning);
    RequireKnownAnswer(*model_.engine, model_.card);
    // In a server, the threads that decode the photos do this.
    for (ModelInput& input : inputs_) input.staged = model_.engine->Stage(input.rgb);
    tuning_ = words;
  }

  Regressor starter_;
  FundusModel model_{.card = starter_.card, .head = Head(starter_.card, starter_.weights)};
  std::vector<ModelInput> inputs_;
  std::string tuning_;
};

}  // namespace
}  // namespace oculax

int main(int argc, char** argv) try {
  if (argc < 2) throw oculax::Error(oculax::Code::kUsage, "Name some photos.");
  oculax::RetainFreedMemory(256 * oculax::kMiB);  // As the server does.
  const bool full = std::string_view(argv[1]) == "--uncompressed";
  oculax::Timer timer(std::span(argv, argc).subspan(full ? 2 : 1), !full);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << timer.Answer(std::istringstream(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
