#include <grpcpp/client_context.h>

#include <deque>
#include <future>
#include <set>

#include "cli/batch/estimate_printer.h"
#include "cli/commands/commands.h"
#include "cli/options/connection.h"
#include "cli/output/outputs.h"
#include "oculax/v1/fundus.grpc.pb.h"
#include "oculax/v1/models.grpc.pb.h"
#include "server/grpc/status.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

struct PredictOptions {
  PhotoSources photos;
  PrintOptions print;
  PhotoFileOptions files;
  bool overwrite = false;
  bool dicom_research = false;
  v1::ExplainRequest::Baseline baseline = v1::ExplainRequest::BASELINE_BLACK;
  v1::ExplainRequest::Rule rule = v1::ExplainRequest::RULE_GAUSS_LEGENDRE;
  int steps = 0;
  RemoteServer server;
  FundusModelOptions model;
};

void PredictAll(v1::Fundus::Stub& stub, const PhotoList& photos, const PredictOptions& options,
                EstimatePrinter& printer) {
  grpc::ClientContext context;
  const auto stream = stub.PredictStream(&context);
  std::mutex mutex;
  std::deque<PhotoItem> unanswered;  // The stream's flow control bounds it.
  auto sender = std::async(std::launch::async, [&, skip = printer.printed()] {
    std::size_t seen = 0;
    const Outcome<bool> sent = Attempt([&] {
      photos.ForEach([&](PhotoItem item) {
        if (seen++ < skip) return;
        const auto request = RequestFor<v1::PredictRequest>(item, options.photos);
        {
          const std::scoped_lock lock(mutex);
          unanswered.push_back(std::move(item));
        }
        if (!stream->Write(request))
          throw Error(Code::kUnavailable, "The server ended the stream.");
      });
      return true;
    });
    stream->WritesDone();
    return sent;
  });
  try {
    for (v1::Estimate reply; stream->Read(&reply);) {
      std::unique_lock lock(mutex);
      const PhotoItem item = std::move(unanswered.at(0));
      unanswered.pop_front();
      lock.unlock();
      printer.Print(item, reply);
    }
  } catch (...) {
    context.TryCancel();  // The sender may be blocked.
    throw;
  }
  const Outcome<bool> sent = sender.get();
  ThrowUnlessOk(stream->Finish());
  if (const Error* error = std::get_if<Error>(&sent)) throw Error(*error);
}

void ExplainAll(v1::Fundus::Stub& stub, const PhotoList& photos, const PredictOptions& options,
                EstimatePrinter& printer) {
  PhotoFileNames names(options.files, photos.size(), options.overwrite);
  std::size_t seen = 0;
  photos.ForEach([&](PhotoItem item) {
    auto request = RequestFor<v1::ExplainRequest>(item, options.photos);
    const PhotoFiles files = names.For(item.path, request.photo());
    if (seen++ < printer.printed()) return;
    if (names.lone_file() && !item.problem)
      RequireSafeOutputs({files.overlay, options.print.out, options.print.report}, {item.path},
                         options.overwrite);
    request.set_preview(!options.print.report.path.empty());
    request.set_baseline(options.baseline);
    request.set_rule(options.rule);
    request.set_steps(options.steps);
    request.set_full_size_overlay(!options.files.heatmap.empty());
    request.set_heatmap_optional(options.files.heatmap.empty());
    request.set_dicom_results(!options.files.dicom_out.empty());
    request.set_dicom_research(options.dicom_research);
    grpc::ClientContext context;
    v1::Estimate reply;
    if (const grpc::Status status = stub.Explain(&context, request, &reply); !status.ok()) {
      const Error error = FromStatus(status);
      if (!IsRefusal(error.code())) throw Error(error);
      *reply.mutable_refusal() = ToWire(error);
    }
    if (!item.problem || options.overwrite) files.Save(reply);
    printer.Print(item, reply, files);
  });
}

v1::ListModelsResponse ModelsOf(const Connection& connection) {
  grpc::ClientContext context;
  v1::ListModelsResponse listed;
  ThrowUnlessOk(v1::Models::Stub(connection.channel()).List(&context, {}, &listed));
  return listed;
}

// Each photo would otherwise become an Observation of the same refusal.
void RequireValidatedModel(const Connection& connection) {
  if (std::ranges::any_of(ModelsOf(connection).models(), [](const v1::LoadedModel& one) {
        return one.kind() == "fundus" && one.model().validated();
      }))
    return;
  throw Error(Code::kUsage,
              "--fhir needs a model that is validated on measured eyes, or else --fhir-research.");
}

// A hash of all that the lines of --out depend on.
std::string Fingerprint(const Connection& connection, const PhotoList& photos,
                        const PredictOptions& options) {
  const v1::ListModelsResponse listed = ModelsOf(connection);
  std::string text = std::format(
      "{} {} {} {} {} {} {} {} {}", photos.fingerprint(), options.print.json,
      options.photos.extrapolate, options.photos.model_name, options.files.heatmap.string(),
      options.files.dicom_out.string(), static_cast<int>(options.baseline),
      static_cast<int>(options.rule), options.steps);
  for (const v1::LoadedModel& model : listed.models())
    text += model.kind() == "fundus" ? model.model().sha256() + model.engine() : "";
  text += options.dicom_research ? " research" : "";
  text += options.photos.fhir ? " fhir" : "";
  return Sha256(text);
}

// One age or sex, typed once, cannot be written into the records of several patients.
void RequireOnePatient(const PhotoList& photos, const PhotoSources& sources) {
  std::set<std::string> patients;
  photos.ForEach([&](PhotoItem item) {
    RequestFor<v1::PredictRequest>(item, sources);
    if (!item.origin.patient_id.empty()) patients.insert(item.origin.QualifiedId());
  });
  if (patients.size() > 1) {
    throw Error(Code::kUsage,
                "The photos are of {} patients, so --dicom-out and --fhir take no --age, --sex or "
                "--eye. Leave "
                "those to the files' tags, or give each photo's in a --cohort table.",
                patients.size());
  }
}

void CheckRequest(const PhotoList& photos, PredictOptions& options) {
  const PhotoItem& typed = options.photos.by_hand;
  if (typed.measured_length_mm && photos.size() > 1) {
    throw Error(
        Code::kUsage,
        "--measured is for one photo. For several, give --cohort an axial_length_mm column.");
  }
  if ((!options.files.dicom_out.empty() || options.photos.fhir) &&
      (typed.patient.age_years || typed.patient.sex || typed.eye))
    RequireOnePatient(photos, options.photos);
  std::vector<fs::path> inputs = options.photos.Named();
  // A table or a folder may grow, but another photo under the same name is another patient's.
  const bool by_file = std::ranges::any_of(
      options.photos.paths, [](const fs::path& path) { return !is_directory(path); });
  for (Output* output : {&options.print.out, &options.print.report}) {
    output->source = SourceAt(inputs) + (by_file ? photos.versions() : "");
    output->gaps = photos.missing();
    if (!output->path.empty() && photos.found() == 0 && photos.missing() > 1) {
      throw Error(Code::kFailed, "None of the {} photos can be found. Is their disk mounted?",
                  photos.missing());
    }
  }
  inputs.push_back(options.model.file);
  RequireSafeOutputs({options.print.out, options.print.report}, inputs, options.overwrite);
  if (photos.size() > 1 && is_regular_file(options.files.heatmap))
    throw Error(Code::kUsage, "With several photos, --heatmap must name a folder.");
  if (is_regular_file(options.files.heatmap))
    RequireSafeOutputs({{.flag = "--heatmap", .path = options.files.heatmap, .is_picture = true}},
                       inputs,
                       /*overwrite=*/true);
}

void Predict(PredictOptions options) {
  const PhotoList photos(options.photos);
  options.print.fhir = options.photos.fhir;
  options.print.json |= options.photos.fhir;
  CheckRequest(photos, options);
  const Connection connection(options.server, options.model);
  if (options.photos.fhir && !options.photos.fhir_research) RequireValidatedModel(connection);
  v1::Fundus::Stub stub(connection.channel());
  EstimatePrinter printer(
      options.print, photos,
      options.print.out.path.empty() ? "" : Fingerprint(connection, photos, options));
  const bool explains = !options.files.heatmap.empty() || !options.files.dicom_out.empty() ||
                        !options.print.report.path.empty();
  (explains ? ExplainAll : PredictAll)(stub, photos, options, printer);
  printer.Finish();
}

void AddOutputOptions(CLI::App& command, PredictOptions& options) {
  CLI::Option* heatmap =
      command
          .add_option("--heatmap", options.files.heatmap,
                      "Write the overlay here: a PNG file, or a folder for several photos")
          ->type_name("PATH");
  AddChoice(command, "--baseline", options.baseline, {"black", "grey", "blurred"},
            "Where the heatmap's path starts")
      ->needs(heatmap);
  AddChoice(command, "--rule", options.rule, {"gauss-legendre", "midpoint"},
            "How the heatmap is integrated")
      ->needs(heatmap);
  command.add_option("--steps", options.steps, "Gradients along the heatmap's path")
      ->check(CLI::Range(1, kMaxAttributionSteps))
      ->needs(heatmap);
  CLI::Option* dicom_out =
      command
          .add_option("--dicom-out", options.files.dicom_out,
                      "Write a DICOM report and heatmap here for each DICOM photo")
          ->type_name("DIR");
  command
      .add_flag("--dicom-research", options.dicom_research,
                "Write them from a model that is not validated, marked as research")
      ->needs(dicom_out);
  CLI::Option* json =
      command.add_flag("--json", options.print.json, "One JSON object a line, in input order");
  CLI::Option* fhir =
      command
          .add_flag("--fhir", options.photos.fhir, "One FHIR R4 Observation a line, in input order")
          ->excludes(json);
  command
      .add_flag("--fhir-research", options.photos.fhir_research,
                "Write them from a model that is not validated, marked as research")
      ->needs(fhir);
  CLI::Option* out = command
                         .add_option("--out", options.print.out.path,
                                     "Write CSV, or with --json or --fhir those lines, here. Run "
                                     "again after a kill to resume")
                         ->type_name("FILE");
  command
      .add_option("--report", options.print.report.path,
                  "Also write a printable HTML page, with heatmaps")
      ->type_name("FILE")
      ->excludes(out);
  AddOverwriteOption(command, options.overwrite);
}

}  // namespace

void AddPredict(CLI::App& app) {
  const auto options = std::make_shared<PredictOptions>();
  CLI::App& command = *app.add_subcommand("predict", "Estimate axial length from fundus photos");
  command.footer(
      "Examples:\n  oculax predict eye.jpg --age 54 --sex F --heatmap heatmap.png\n  oculax "
      "predict --cohort archive.csv --out lengths.csv");
  CLI::Option* cohort = AddPhotoOptions(command, options->photos);
  AddNumber(command, "--measured", options->photos.by_hand.measured_length_mm,
            "A biometer's length, to compare with the estimate")
      ->type_name("MM")
      ->excludes(cohort);
  AddOutputOptions(command, *options);
  AddServerOption(command, options->server, AddFundusModelOptions(command, options->model));
  command.callback([options] { Predict(*options); });
}

}  // namespace oculax
