#include <grpcpp/client_context.h>

#include <iostream>
#include <set>
#include <thread>

#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/photo_list.h"
#include "cli/progress.h"
#include "cli/results.h"
#include "oculax/v1/fundus.grpc.pb.h"
#include "server/grpc/wire.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

struct PredictOptions {
  std::vector<fs::path> photos;
  fs::path cohort;
  TableOptions table;
  Patient patient;
  std::optional<Eye> eye;
  bool extrapolate = false;
  fs::path heatmap;
  v1::ExplainRequest::Baseline baseline = v1::ExplainRequest::BASELINE_BLACK;
  v1::ExplainRequest::Rule rule = v1::ExplainRequest::RULE_GAUSS_LEGENDRE;
  int steps = 0;
  bool json = false;
  std::string server;
  FundusModelOptions model;
};

// An item that cannot be read is sent without a photo, which keeps its place among the replies.
// File names often hold a patient's, so they stay here.
template <typename Request>
Request MakeRequest(PhotoItem& item, const PredictOptions& options) {
  Request request;
  try {
    if (!item.problem) request.set_photo(ReadFile(item.path, kMaxPhotoBytes));
  } catch (...) {
    item.problem = CurrentError();
  }
  if (item.patient.age_years) request.set_age_years(*item.patient.age_years);
  request.set_sex(ToWire(item.patient.sex));
  request.set_eye(ToWire(item.eye));
  request.set_allow_extrapolation(options.extrapolate);
  return request;
}

class Printer {
 public:
  Printer(bool json, std::size_t count) : json_(json), count_(count) {}

  void Print(const PhotoItem& item, v1::Estimate& reply, const fs::path& heatmap = {}) {
    reply.set_id(item.path.string());
    if (item.problem) *reply.mutable_refusal() = ToWire(*item.problem);
    tally_.Count(reply.refusal());
    if (!reply.has_refusal())
      model_ = std::format("{} Ran on {}.\n", Describe(reply.model()), reply.device());
    progress_.Hide();
    std::cout << (json_ ? JsonLine(reply) : Text(reply, heatmap)) << std::flush;
    ++printed_;
    progress_.Show(static_cast<double>(printed_) / static_cast<double>(count_),
                   std::format("{} of {} photos", printed_, count_));
  }

  void Finish() {
    progress_.Hide();
    if (!json_) std::cout << model_;
    tally_.Exit();
  }

 private:
  static std::string Text(const v1::Estimate& reply, const fs::path& heatmap) {
    if (reply.has_refusal()) return std::format("{}: {}\n", reply.id(), Describe(reply.refusal()));
    std::string text =
        std::format("{}: {:.2f} mm (95% interval {:.2f} to {:.2f})\n", reply.id(),
                    reply.axial_length_mm(), reply.interval_low_mm(), reply.interval_high_mm());
    for (const std::string& warning : reply.warnings()) text += std::format("  {}\n", warning);
    if (!reply.has_heatmap()) return text;
    const v1::Heatmap& map = reply.heatmap();
    return text + std::format(
                      "  Heatmap {}: photo {:+.3f} mm, age {:+.3f}, sex {:+.3f}; completeness "
                      "error {:+.3f} at {} steps\n",
                      heatmap.string(), map.photo_mm(), map.age_mm(), map.sex_mm(),
                      map.completeness_error_mm(), map.steps());
  }

  bool json_;
  std::size_t count_;
  std::size_t printed_ = 0;
  std::string model_;
  Progress progress_;
  Tally tally_;
};

void PredictAll(v1::Fundus::Stub& stub, std::vector<PhotoItem>& items,
                const PredictOptions& options, Printer& printer) {
  grpc::ClientContext context;
  const auto stream = stub.PredictStream(&context);
  std::jthread sender([&](const std::stop_token& stop) {
    const std::stop_callback unblock(stop, [&] { context.TryCancel(); });  // If printing throws.
    for (PhotoItem& item : items) {
      if (!stream->Write(MakeRequest<v1::PredictRequest>(item, options))) return;
    }
    stream->WritesDone();
  });
  v1::Estimate reply;
  for (std::size_t i = 0; stream->Read(&reply); ++i) printer.Print(items.at(i), reply);
  sender.join();
  ThrowUnlessOk(stream->Finish());
}

// PATH itself for one photo; otherwise a folder, in which no two photos share a name.
fs::path HeatmapPath(const PredictOptions& options, const std::vector<PhotoItem>& items,
                     const PhotoItem& item, std::set<fs::path>& taken) {
  if (items.size() == 1 && options.heatmap.has_filename() && !is_directory(options.heatmap)) {
    RequireDifferentFiles("--heatmap", options.heatmap, item.path);
    return options.heatmap;
  }
  for (int copy = 1;; ++copy) {
    const std::string mark = copy == 1 ? "" : std::format("-{}", copy);
    fs::path path =
        options.heatmap / std::format("{}{}{}", item.path.stem().string(), mark, kHeatmapSuffix);
    if (taken.insert(path).second) return path;
  }
}

void ExplainAll(v1::Fundus::Stub& stub, std::vector<PhotoItem>& items,
                const PredictOptions& options, Printer& printer) {
  std::set<fs::path> taken;
  for (PhotoItem& item : items) {
    const fs::path path = HeatmapPath(options, items, item, taken);
    auto request = MakeRequest<v1::ExplainRequest>(item, options);
    request.set_baseline(options.baseline);
    request.set_rule(options.rule);
    request.set_steps(options.steps);
    request.set_full_size_overlay(true);
    grpc::ClientContext context;
    v1::Estimate reply;
    if (const grpc::Status status = stub.Explain(&context, request, &reply); !status.ok()) {
      const Error error = FromStatus(status);
      if (!IsRefusal(error.code())) throw Error(error);
      *reply.mutable_refusal() = ToWire(error);
    } else {
      WriteFile(path, reply.heatmap().overlay_png());
      reply.mutable_heatmap()->clear_overlay_png();
    }
    printer.Print(item, reply, path);
  }
}

void Predict(const PredictOptions& options) {
  std::vector<PhotoItem> items;
  if (!options.cohort.empty()) items = ReadPhotoTable(options.cohort, options.table);
  for (fs::path& path : FindPhotos(options.photos))
    items.push_back({.path = std::move(path), .patient = options.patient, .eye = options.eye});
  if (items.empty()) throw Error(Code::kUsage, "Give photos, a folder, or --cohort TABLE.");
  const Connection connection(options.server, options.model);
  v1::Fundus::Stub stub(connection.channel());
  Printer printer(options.json, items.size());
  (options.heatmap.empty() ? PredictAll : ExplainAll)(stub, items, options, printer);
  printer.Finish();
}

}  // namespace

void AddPredict(CLI::App& app) {
  const auto options = std::make_shared<PredictOptions>();
  CLI::App& command = *app.add_subcommand("predict", "Estimate axial length from fundus photos");
  command.footer("Example:\n  oculax predict eye.jpg --age 54 --sex F --heatmap heatmap.png");
  std::vector<CLI::Option*> by_hand = AddPatientOptions(command, options->patient);
  by_hand.push_back(command.add_option("photos", options->photos, "Photos, or folders of them")
                        ->type_name("PATH"));
  by_hand.push_back(AddEyeOption(command, options->eye));
  CLI::Option* cohort = command
                            .add_option("--cohort", options->cohort,
                                        "A table with each photo's image, age, sex and eye")
                            ->type_name("TABLE");
  for (CLI::Option* option : by_hand) cohort->excludes(option);
  command.add_flag("--extrapolate", options->extrapolate,
                   "Answer even if the age is far outside the model's range");
  CLI::Option* heatmap =
      command
          .add_option("--heatmap", options->heatmap,
                      "Write the overlay here: a PNG file, or a folder for several photos")
          ->type_name("PATH");
  AddChoice(command, "--baseline", options->baseline, {"black", "grey", "blurred"},
            "Where the heatmap's path starts")
      ->needs(heatmap);
  AddChoice(command, "--rule", options->rule, {"gauss-legendre", "midpoint"},
            "How the heatmap is integrated")
      ->needs(heatmap);
  command.add_option("--steps", options->steps, "Gradients along the heatmap's path")
      ->check(CLI::Range(1, kMaxAttributionSteps))
      ->needs(heatmap);
  command.add_flag("--json", options->json, "One JSON object a line, in input order");
  AddServerOption(command, options->server, AddFundusModelOptions(command, options->model));
  AddTableOptions(command, options->table);
  command.callback([options] { Predict(*options); });
}

}  // namespace oculax
