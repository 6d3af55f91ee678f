#include "cli/batch/children_run.h"

#include <iostream>

#include "cli/archive/dicom_folder.h"
#include "cli/output/outputs.h"
#include "cli/output/progress.h"
#include "oculax/v1/models.grpc.pb.h"
#include "oculax/v1/myopia.grpc.pb.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/recognise.h"
#include "records/dicom/visits.h"
#include "results/children/child_sheet.h"
#include "results/html/printable_page.h"
#include "server/grpc/status.h"
#include "server/wire/children_batch.h"
#include "server/wire/history_wire.h"
#include "service/starter_models.h"

namespace oculax {
namespace {

constexpr std::size_t kBatch = ChildrenBatches::kBatch;
constexpr std::size_t kMaxSheets = 1000;

Output OutputOf(const ChildrenOptions& options, std::string_view flag,
                const std::filesystem::path& path, std::string kind) {
  return {.flag = flag,
          .path = path,
          .kind = std::move(kind),
          .source = options.inputs.empty() ? options.typed : SourceAt(options.inputs)};
}

Output Answers(const ChildrenOptions& options) {
  return OutputOf(options, "--out", options.out, options.command + " table");
}
Output Sheets(const ChildrenOptions& options) {
  return OutputOf(options, "--report", options.report, "myopia report");
}

// A table's bytes, or the table that DICOM measurements make.
std::string ReadVisits(const std::vector<std::filesystem::path>& inputs, Tally& tally) {
  DicomVisits visits;
  for (const std::filesystem::path& input : inputs) {
    if (is_directory(input)) {
      ForEachDicomFile(input, dicom::IsBiometryClass, [&](const auto& files) {
        for (const auto& file : files) visits.Add(ReadFile(file, kMaxTableBytes), file.string());
      });
      continue;
    }
    std::string bytes = ReadFile(input, kMaxTableBytes);
    if (inputs.size() == 1 && !IsDicom(bytes)) return bytes;
    visits.Add(bytes, input.string());
  }
  for (const std::string& note : visits.notes()) std::cerr << note << '\n';
  if (visits.refused_any()) tally.Add(Tally(kExitRefused));
  return visits.Csv();
}

// A site's model may take columns of its own, which the server knows.
std::vector<std::string> ExtraInputs(const Connection& connection) {
  grpc::ClientContext context;
  v1::ListModelsResponse listed;
  ThrowUnlessOk(v1::Models::Stub(connection.channel()).List(&context, {}, &listed));
  std::vector<std::string> names;
  for (const auto& model : listed.models())
    names.insert(names.end(), model.extra_inputs().begin(), model.extra_inputs().end());
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Tally WriteSheets(const ChildrenOptions& options, const ChildrenBatches& children) {
  if (children.size() > kMaxSheets)
    throw Error(Code::kTooLarge, "A report may be about at most {} children.", kMaxSheets);
  const GrowthReferences references(ModelOrStarter({}, "growth_references.json"));
  Tally tally;
  Sheets(options).Write(PrintablePage("Myopia report", [&](pugi::xml_node body) {
    for (std::size_t first = 0; first < children.size(); first += kBatch) {
      children.ForEachChild(first, std::min(children.size(), first + kBatch),
                            [&](const v1::Assessment& child) {
                              tally.Count(child.refusal().reason());
                              DrawChildSheet(child, references, body);
                            });
    }
  }));
  if (tally.code() != kExitDone) std::cerr << "Some children have no sheet. The report says why.\n";
  return tally;
}

Tally PrintAll(const ChildrenBatches& batches, const PutText& put) {
  Progress progress;
  Tally tally;
  batches.PrintAll([&](const PrintedBatch& batch, std::size_t done) {
    progress.Hide();
    put(batch.text);
    for (const v1::Refusal::Reason reason : batch.refusals) tally.Count(reason);
    progress.Show(static_cast<double>(done) / static_cast<double>(batches.size()),
                  std::format("{} of {}", done, batches.size()));
  });
  return tally;
}

ChildrenBatches::Asking AskingOf(const ChildrenOptions& options, v1::AssessChildRequest::View view,
                                 const Connection& connection) {
  v1::AssessChildRequest request;
  request.set_view(view);
  request.set_population(ToWire(options.models.population));
  request.set_allow_extrapolation(options.assess.allow_extrapolation);
  if (const auto& sd = options.assess.measurement_sd_mm) request.set_measurement_sd_mm(*sd);
  if (const auto& mm = options.assess.vertex_distance_mm) request.set_vertex_distance_mm(*mm);
  const auto answer = [&connection](const auto& children, v1::AssessChildResponse& response) {
    grpc::ClientContext context;
    ThrowUnlessOk(
        v1::Myopia::Stub(connection.channel()).AssessChild(&context, children, &response));
  };
  return {.request = request, .answer = answer, .json = options.json};
}

}  // namespace

void AddChildrenOptions(CLI::App& command, ChildrenOptions& options,
                        const std::filesystem::path* main_model,
                        const std::vector<CLI::Option*>& by_hand) {
  CLI::Option* table =
      command
          .add_option("table", options.inputs,
                      "CSV or xlsx, or DICOM measurements or folders of them; the answers are CSV")
          ->type_name("TABLE|DICOM");
  for (CLI::Option* option : by_hand) {
    table->excludes(option);
    option->each([&options, option](const std::string& value) {
      options.typed += std::format("{}={} ", option->get_name(), value);
    });
  }
  options.command = command.get_name();
  AddOverwriteOption(command, options.overwrite);
  command.add_flag("--extrapolate", options.assess.allow_extrapolation,
                   "Answer even outside the model's range");
  command.add_flag("--json", options.json, "One JSON object a line, in input order");
  command.add_option("--out", options.out, "Write here, and not to standard output")
      ->type_name("FILE");
  if (by_hand.empty()) table->required();
  command.add_option("--report", options.report, "Also write a printable HTML page for each child")
      ->type_name("FILE")
      ->needs(table);
  AddPopulationOption(command, options.models.population);
  AddNumber(command, "--measurement-sd", options.assess.measurement_sd_mm,
            "A length's error between visits, in mm");
  AddNumber(command, "--vertex-distance", options.assess.vertex_distance_mm,
            "Of the refraction, in mm; 12 by default");
  AddAcuityOption(command, options.columns.acuity);
  std::vector<CLI::Option*> in_process;
  for (const auto& [kind, file] : {std::pair("risk", &options.models.risk),
                                   std::pair("elongation", &options.models.elongation),
                                   std::pair("forecast", &options.models.forecast)}) {
    in_process.push_back(
        command
            .add_option(file == main_model ? "--model" : std::format("--{}-model", kind), *file,
                        std::format("The {} model; the starter by default", kind))
            ->type_name("FILE"));
  }
  AddServerOption(command, options.server, in_process);
  AddTableOptions(command, options.table_options);
}

void AnswerChildren(ChildrenOptions options, v1::AssessChildRequest::View view,
                    const History& by_hand) {
  const MyopiaModelFiles& models = options.models;
  std::vector<std::filesystem::path> inputs = options.inputs;
  inputs.insert(inputs.end(), {models.risk, models.elongation, models.forecast});
  RequireSafeOutputs({Answers(options), Sheets(options)}, inputs, options.overwrite);
  const Connection connection(options.server, models);
  Tally tally;
  std::optional<ChildrenTable> table;
  if (!options.inputs.empty()) {
    options.columns.extra_inputs = ExtraInputs(connection);
    options.columns.read_acuity = view != v1::AssessChildRequest::VIEW_ELONGATION ||
                                  options.columns.acuity || !options.report.empty();
    table.emplace(ReadVisits(options.inputs, tally), options.inputs.front(), options.table_options,
                  options.columns);
    table->table().LogUnread();
  }
  const ChildrenTable* rows = table ? &*table : nullptr;
  if (!options.report.empty())
    tally.Add(WriteSheets(
        options,
        {AskingOf(options, v1::AssessChildRequest::VIEW_WHOLE, connection), rows, by_hand}));
  const auto print = [&](const PutText& put) {
    tally.Add(PrintAll({AskingOf(options, view, connection), rows, by_hand}, put));
  };
  if (options.out.empty()) {
    print([](std::string_view text) { std::cout << text; });
  } else {
    WriteInPieces(options.out, print, Access::kPrivate);
    Answers(options).MarkAsOwn();
  }
  tally.Exit();
}

}  // namespace oculax
