#include "cli/batch/children_run.h"

#include <iostream>

#include "cli/archive/dicom_folder.h"
#include "cli/batch/children_batch.h"
#include "cli/output/outputs.h"
#include "cli/output/progress.h"
#include "core/machine.h"
#include "oculax/v1/models.grpc.pb.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/recognise.h"
#include "records/dicom/visits.h"
#include "results/children/child_sheet.h"
#include "results/html/printable_page.h"
#include "server/grpc/status.h"
#include "service/starter_models.h"

namespace oculax {
namespace {

constexpr std::size_t kBatch = 125;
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
                              tally.Count(child.refusal());
                              DrawChildSheet(child, references, body);
                            });
    }
  }));
  if (tally.code() != kExitDone) std::cerr << "Some children have no sheet. The report says why.\n";
  return tally;
}

// Several batches at once, and in order.
Tally PrintAll(const ChildrenBatches& batches, const PutText& put) {
  const std::size_t count = batches.size();
  const std::size_t round_size = kBatch * 8 * UsableCores();
  Progress progress;
  Tally tally;
  for (std::size_t done = 0; done < count; done += round_size) {
    const std::size_t end = std::min(count, done + round_size);
    std::vector<PrintedBatch> round((end - done + kBatch - 1) / kBatch);
    ParallelFor(round.size(), [&](std::size_t i) {
      round[i] = batches.Print(done + (i * kBatch), std::min(end, done + ((i + 1) * kBatch)));
    });
    progress.Hide();
    if (done == 0) put(batches.Heading());
    for (const PrintedBatch& batch : round) {
      put(batch.text);
      tally.Add(batch.tally);
    }
    progress.Show(static_cast<double>(end) / static_cast<double>(count),
                  std::format("{} of {}", end, count));
  }
  return tally;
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
        options, {options, v1::AssessChildRequest::VIEW_WHOLE, connection, rows, by_hand}));
  const auto print = [&](const PutText& put) {
    tally.Add(PrintAll({options, view, connection, rows, by_hand}, put));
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
