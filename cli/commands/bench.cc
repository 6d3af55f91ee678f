#include <grpcpp/client_context.h>

#include <atomic>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/batch/photo_list.h"
#include "cli/commands/commands.h"
#include "cli/options/connection.h"
#include "core/json.h"
#include "core/log.h"
#include "core/statistics.h"
#include "models/screen/learned_screen.h"
#include "oculax/v1/fundus.grpc.pb.h"
#include "server/grpc/status.h"

namespace oculax {
namespace {

using Clock = std::chrono::steady_clock;

enum class Work : std::uint8_t { kPredict, kHeatmap, kNetwork, kPrepare, kService, kScreen };

struct BenchOptions {
  std::vector<std::filesystem::path> photos;
  Work work = Work::kPredict;
  int clients = 1;
  int steps = 0;
  double seconds = 5;
  int idle_ms = 0;
  bool json = false;
  RemoteServer server;
  FundusModelOptions model;
};

// Calls `run` with rising numbers from every client until the time is up, after a warm-up call.
Json Measure(const BenchOptions& options, const std::function<void(std::size_t)>& run) {
  const auto milliseconds_since = [](Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  run(0);
  std::atomic<std::size_t> next = 1;
  const Clock::time_point start = Clock::now();
  std::vector<std::future<std::vector<double>>> clients(options.clients);
  for (auto& client : clients) {
    client = std::async(options.clients == 1 ? std::launch::deferred : std::launch::async, [&] {
      std::vector<double> times;
      while (times.empty() || milliseconds_since(start) < 1000 * options.seconds) {
        std::this_thread::sleep_for(std::chrono::milliseconds(options.idle_ms));
        const Clock::time_point sent = Clock::now();
        run(next++);
        times.push_back(milliseconds_since(sent));
      }
      return times;
    });
  }
  std::vector<double> times;
  for (auto& client : clients) std::ranges::copy(client.get(), std::back_inserter(times));
  return {{"calls", times.size()},
          {"per_second",
           Rounded(1000 * static_cast<double>(times.size()) / milliseconds_since(start), 2)},
          {"median_ms", Rounded(Quantile(times, 0.5), 3)},
          {"p99_ms", Rounded(Quantile(times, 0.99), 3)}};
}

template <typename Request, typename Method>
Json MeasureRpc(const BenchOptions& options, const std::vector<std::string>& photos,
                Request pattern, Method method) {
  pattern.set_age_years(60);
  pattern.set_sex(v1::SEX_FEMALE);
  pattern.set_allow_extrapolation(true);
  std::vector<Request> requests(photos.size(), pattern);
  for (std::size_t i = 0; i < photos.size(); ++i) requests[i].set_photo(photos[i]);
  const Connection connection(options.server, options.model);
  v1::Fundus::Stub stub(connection.channel());
  return Measure(options, [&](std::size_t i) {
    grpc::ClientContext context;
    v1::Estimate reply;
    ThrowUnlessOk((stub.*method)(&context, requests[i % requests.size()], &reply));
  });
}

Json MeasureService(const BenchOptions& options, const std::vector<std::string>& photos,
                    FundusModel model) {
  FundusService service(std::move(model), {});
  return Measure(options, [&](std::size_t i) {
    const FundusRequest request{.photo = photos[i % photos.size()],
                                .patient = {.age_years = 60, .sex = Sex::kFemale},
                                .allow_extrapolation = true};
    const Outcome<FundusAnswer> answer =
        Await<FundusAnswer>([&](const auto& done) { service.Estimate(request, {}, done); });
    if (const Error* error = std::get_if<Error>(&answer)) throw Error(*error);
  });
}

Json MeasureStage(const BenchOptions& options, const std::vector<std::string>& photos) {
  if (!options.server.address.empty() || options.clients > 1)
    throw Error(Code::kUsage, "One stage is timed in process, with one client.");
  SetLogLevel(LogLevel::kWarning);
  FundusModel model = options.model.Load();
  if (options.work == Work::kService) return MeasureService(options, photos, std::move(model));
  const auto prepare = [&](std::size_t i) { return model.Prepare(photos[i % photos.size()]).rgb; };
  if (options.work == Work::kPrepare) return Measure(options, prepare);
  if (options.work == Work::kScreen) {
    const std::vector<std::uint8_t> view = ScreenView(prepare(0), model.card.input.size);
    return Measure(options, [&](std::size_t) { BuiltInScreen().Look(view); });
  }
  std::vector<ModelInput> inputs(photos.size());
  for (std::size_t i = 0; i < photos.size(); ++i)
    inputs[i] = {.rgb = prepare(i), .covariates = model.card.covariates.Neutral()};
  Json figures =
      Measure(options, [&](std::size_t i) { model.Estimate({&inputs[i % inputs.size()]}); });
  figures["engine"] = model.engine->traits().name;
  return figures;
}

void Bench(const BenchOptions& options) {
  std::vector<std::string> photos;
  for (const auto& path : FindPhotos(options.photos))
    photos.push_back(ReadFile(path, kMaxPhotoBytes));
  Json figures;
  if (options.work == Work::kPredict) {
    figures = MeasureRpc(options, photos, v1::PredictRequest(), &v1::Fundus::Stub::Predict);
  } else if (options.work == Work::kHeatmap) {
    v1::ExplainRequest pattern;
    pattern.set_steps(options.steps);
    figures = MeasureRpc(options, photos, pattern, &v1::Fundus::Stub::Explain);
  } else {
    figures = MeasureStage(options, photos);
  }
  if (options.json) {
    std::cout << figures.dump() << '\n';
    return;
  }
  for (const auto& [name, value] : figures.items())
    std::cout << std::format("{:<12}{}\n", name, value.dump());
}

}  // namespace

void AddBench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& command =
      *app.add_subcommand("bench", "Time the work on your photos, which take turns");
  command.footer("Example:\n  oculax bench photos/ --server 127.0.0.1:50051 --clients 8");
  command.add_option("photos", options->photos, "Photos, or folders of them")->required();
  AddChoice(command, "--work", options->work,
            {"predict", "heatmap", "network", "prepare", "service", "screen"},
            "predict (the default) and heatmap run over gRPC; service is predict without it; the "
            "others time one stage");
  command.add_option("--clients", options->clients, "Callers at once")
      ->capture_default_str()
      ->check(CLI::Range(1, 1024));
  command.add_option("--steps", options->steps, "A heatmap's steps")
      ->check(CLI::Range(1, kMaxAttributionSteps));
  command.add_option("--seconds", options->seconds, "How long to run")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 3600.0));
  command
      .add_option("--idle-ms", options->idle_ms,
                  "A rest before each call, as between a clinic's photos")
      ->check(CLI::Range(0, 60000));
  command.add_flag("--json", options->json, "One JSON object");
  AddServerOption(command, options->server, AddFundusModelOptions(command, options->model));
  command.callback([options] { Bench(*options); });
}

}  // namespace oculax
