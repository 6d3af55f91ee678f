#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/options/archive_options.h"
#include "cli/output/outputs.h"
#include "cli/output/text_table.h"
#include "core/table/columns.h"
#include "core/table/table_parts.h"
#include "results/archive/accuracy_report.h"

namespace oculax {
namespace {

struct ReportOptions {
  LedgerSettings ledger;
  std::filesystem::path patients;
  TableOptions table;
  std::filesystem::path page;
  bool json = false;
  bool overwrite = false;
};

// A hash cannot be undone, but a list of IDs can be hashed and looked through.
void NamePatients(const ReportOptions& options, std::vector<ModelAccuracy>& models) {
  const Ledger ledger(options.ledger);
  std::multimap<std::string, std::string*> unnamed;
  for (ModelAccuracy& model : models) {
    for (Disagreement& eye : model.disagreements) unnamed.emplace(eye.id, &eye.id);
  }
  ForEachPart(options.patients, {PatientColumn(Column::kRequired)}, options.table,
              [&](const Table& table) {
                for (const Row& row : table.rows()) {
                  const std::string id = row.Label("patient_id");
                  for (auto [place, end] =
                           unnamed.equal_range(ledger.pseudonyms().Of("patient", Spelt(id)));
                       place != end; ++place)
                    *place->second = id;
                }
              });
}

void PrintReport(const ReportOptions& options) {
  const std::filesystem::path& file = options.ledger.file;
  const Output page{.flag = "--report",
                    .path = options.page,
                    .kind = "ledger report",
                    .source = SourceAt({file})};
  RequireSafeOutputs({page}, {file, options.patients}, options.overwrite);
  Database rows(file);
  RequireLedger(rows, file);
  std::vector<ModelAccuracy> models = AccuracyOfEachModel(rows);
  if (!options.patients.empty()) NamePatients(options, models);
  if (models.empty() && !options.json) std::cout << "The ledger holds no estimates yet.\n";
  for (const ModelAccuracy& model : models) {
    if (options.json)
      std::cout << AccuracyJson(model).dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
    if (!options.json) std::ranges::for_each(AccuracyTables(model), PrintTable);
  }
  page.Write(AccuracyPage(models));
}

void AddReport(CLI::App& parent) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *parent.add_subcommand(
      "report", "Each model's error, bias and coverage, and the eyes that disagree");
  command.footer(
      "The node may be running.\n\nExample:\n  oculax ledger report ledger.sqlite --report "
      "accuracy.html");
  command.add_option("ledger", options->ledger.file, "The file")
      ->required()
      ->check(CLI::ExistingFile);
  command.add_flag("--json", options->json, "One JSON object for each model");
  command.add_option("--report", options->page, "Also write an HTML page")->type_name("FILE");
  command
      .add_option("--patients", options->patients,
                  "A list with a patient_id column, by which to name the eyes that disagree")
      ->type_name("TABLE");
  command.add_option("--hash-key", options->ledger.key, "The ledger's, for --patients")
      ->type_name("FILE");
  AddTableOptions(command, options->table);
  AddOverwriteOption(command, options->overwrite);
  command.callback([options] { PrintReport(*options); });
}

void AddLengths(CLI::App& parent) {
  const auto settings = std::make_shared<LedgerSettings>();
  const auto lengths = std::make_shared<LengthTableOptions>();
  CLI::App& command = *parent.add_subcommand("add", "Enter lengths from a biometer's table");
  command.footer("Example:\n  oculax ledger add ledger.sqlite biometer.csv");
  command.add_option("ledger", settings->file, "The file")->required()->check(CLI::ExistingFile);
  AddLengthTableOptions(command, *lengths, "table");
  command.get_option("table")->required();
  AddPairingOptions(command, *settings);
  command.callback([settings, lengths] {
    Ledger ledger(*settings);
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    std::cout << std::format("Rows entered: {}.\n",
                             lengths->ReadInto(ledger, std::format("table {}", now)));
  });
}

}  // namespace

void AddLedger(CLI::App& app) {
  CLI::App& ledger =
      *app.add_subcommand("ledger", "See how a model's estimates compare with biometry")
           ->require_subcommand(1);
  AddReport(ledger);
  AddLengths(ledger);
}

}  // namespace oculax
