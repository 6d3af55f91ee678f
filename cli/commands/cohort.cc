#include <iostream>

#include "cli/archive/cohort_run.h"
#include "cli/commands/commands.h"
#include "cli/output/outputs.h"
#include "core/files.h"
#include "records/table/papila.h"

namespace oculax {

namespace {

void AddPapila(CLI::App& cohort) {
  const auto paths = std::make_shared<std::pair<std::filesystem::path, std::filesystem::path>>();
  CLI::App& command =
      *cohort.add_subcommand("papila", "From PAPILA's photos and its two workbooks");
  command.footer("Example:\n  oculax cohort papila PapilaDB/ --out papila.csv");
  command.add_option("folder", paths->first, "The unpacked download")->required();
  command.add_option("--out", paths->second, "The table to write")->type_name("FILE")->required();
  const auto overwrite = std::make_shared<bool>();
  AddOverwriteOption(command, *overwrite);
  command.callback([paths, overwrite] {
    const auto& [folder, out] = *paths;
    const Output table{
        .flag = "--out", .path = out, .kind = "cohort", .source = SourceAt({folder})};
    RequireSafeOutputs({table}, {}, *overwrite);
    table.Write(PapilaCohort(folder, out));
    std::cout << "Wrote " << out.string() << '\n';
  });
}

void AddFolder(CLI::App& cohort) {
  const auto options = std::make_shared<ArchiveCohortOptions>();
  const auto folder = std::make_shared<std::filesystem::path>();
  CLI::App& command = *cohort.add_subcommand("dicom", "From a folder of DICOM photos and biometry");
  command.footer("Example:\n  oculax cohort dicom export/ --out cohort.csv");
  command.add_option("folder", *folder, "Searched to any depth")->required();
  command.add_option("--out", options->out, "The table to write; its photos go beside it")
      ->type_name("TABLE")
      ->required();
  AddArchiveCohortOptions(command, *options);
  command.callback([folder, options] { CohortFromFolder(*folder, *options); });
}

void AddPacs(CLI::App& cohort) {
  const auto options = std::make_shared<ArchiveCohortOptions>();
  const auto pacs = std::make_shared<PacsOptions>();
  CLI::App& command = *cohort.add_subcommand("pacs", "From a PACS's photos and biometry");
  command.footer(
      "Run it again to resume, or to add new studies.\n\nExample:\n  oculax cohort pacs --pacs "
      "PACS@127.0.0.1:4242 --out cohort/");
  AddPacsOptions(command, *pacs);
  command.add_option("--out", options->out, "Gets cohort.csv, conflicts.csv and photos/")
      ->type_name("DIR")
      ->required();
  AddArchiveCohortOptions(command, *options);
  command.callback([pacs, options] { CohortFromPacs(*pacs, *options); });
}

}  // namespace

void AddCohort(CLI::App& app) {
  CLI::App& cohort = *app.add_subcommand("cohort", "Make a table of photos and lengths to train on")
                          ->require_subcommand(1);
  AddFolder(cohort);
  AddPacs(cohort);
  AddPapila(cohort);
}

}  // namespace oculax
