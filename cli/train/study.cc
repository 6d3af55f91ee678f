#include "cli/train/study.h"

#include "cli/output/text_table.h"

#include <iostream>

#include "cli/output/progress.h"

namespace oculax {
namespace {

// Only a known extension is dropped, so that site.v1 and site.v2 keep their own reports.
std::string ReportStem(std::filesystem::path out) {
  if (out.extension() == ".pt" || out.extension() == ".json") out.replace_extension();
  return out.string() + ".report";
}

}  // namespace

void PrintFlow(const CohortFlow& flow) { PrintTable(FlowTable(flow)); }

StudyFiles::StudyFiles(const std::filesystem::path& out, const std::string& kind,
                       const std::vector<std::filesystem::path>& inputs, bool overwrite) {
  const std::string source = SourceAt({inputs.front()});
  files_.push_back(
      {.flag = "--out", .path = out, .kind = kind, .source = source, .access = Access::kShared});
  for (const char* extension : {".html", ".json", ".csv"}) {
    files_.push_back({.flag = "--out",
                      .path = ReportStem(out) + extension,
                      .kind = "report on a " + kind,
                      .source = source + out.filename().string()});
  }
  RequireSafeOutputs(files_, inputs, overwrite);
  MakeFolderFor(out, Access::kShared);
  const std::filesystem::path folder = absolute(out).parent_path();
  if (!exists(out) && access(folder.c_str(), W_OK) != 0)
    throw Error(Code::kFailed, "Cannot write in {}.", folder.string());
}

void StudyFiles::Write(const StudyOutput& output) const {
  std::ranges::for_each(output.summary, PrintTable);
  std::string written;
  auto file = files_.begin();
  for (const std::string* content : {&output.model, &output.html, &output.json, &output.csv}) {
    if (!content->empty()) {
      file->Write(*content);
      written += (written.empty() ? "Wrote " : ", ") + file->path.string();
    } else if (file != files_.begin()) {
      file->Remove();  // An earlier run's report would pass as this one's.
    }
    ++file;
  }
  std::cout << written << '\n';
}

ShowProgress TerminalProgress() {
  return [bar = std::make_shared<Progress>(), last = 0.0](double share,
                                                          const std::string& text) mutable {
    if (share < std::exchange(last, share) || share >= 1) bar->Restart();
    if (share < 1) bar->Show(share, text);
  };
}

void AddLabelOptions(CLI::App& command, std::string& name, std::string& description) {
  command.add_option("--name", name, "The model's name in replies; by default its file's");
  command.add_option("--description", description,
                     "A sentence about the cohort, to open the evidence in every reply");
}

void AddCohortOptions(CLI::App& command, CohortSource& source) {
  command
      .add_option("--cohort", source.table,
                  "CSV or xlsx of image, patient_id, age, sex and axial_length_mm; optionally eye, "
                  "camera and quality")
      ->type_name("TABLE")
      ->required();
  command.add_flag("--skip-bad-rows", source.skip_bad_rows,
                   "Leave out bad rows and refused photos, and count them as exclusions");
  AddTableOptions(command, source.options);
}

void AddCheckpointOption(CLI::App& command, TrainingRun& run) {
  command
      .add_option("--checkpoint-seconds", run.seconds_between_checkpoints,
                  "Time between checkpoints")
      ->capture_default_str();
}

std::vector<CLI::Option*> AddFittingOptions(CLI::App& command, FittingOptions& options) {
  RecipeOptions& recipe = options.recipe;
  options.run.progress = TerminalProgress();
  options.on_cohort = PrintFlow;
  AddCohortOptions(command, options.cohort);
  AddCheckpointOption(command, options.run);
  command.add_option("--seed", recipe.seed, "Sets the split and every other random choice")
      ->capture_default_str();
  const auto set_init = [&options](const std::string& source) {
    options.init = source == "starter" ? FundusModelOptions().FileOrStarter().string() : source;
  };
  return {
      AddChoice(command, "--recipe", recipe.recipe, kFundusRecipes.All(),
                "paper follows the text; quick fits only the head, in minutes on a CPU"),
      command.add_option("--backbone", recipe.backbone)
          ->transform(CLI::IsMember({"xception", "resnet18", kShortResNet}, CLI::ignore_case))
          ->capture_default_str(),
      command
          .add_option_function<std::string>("--init", set_init,
                                            "A hub name, a file of weights, a model, starter, or "
                                            "none; by default the backbone's ImageNet weights")
          ->type_name("SOURCE"),
      command.add_option("--target", options.cohort.target, "The numeric column to fit")
          ->type_name("COLUMN")
          ->capture_default_str(),
      command.add_flag_callback(
          "--no-screen", [&recipe] { recipe.screen = false; },
          "For drawn test pictures: the model never checks for a retina"),
      command.add_option("--size", recipe.size, "The input's side in pixels")
          ->check(CLI::Range(64, 1024))
          ->capture_default_str(),
      command
          .add_option("--batch", recipe.batch, "Photos a step; 12 for Xception, 16 for ResNet-18")
          ->check(CLI::Range(2, 1024)),
      command
          .add_option("--epochs", recipe.epochs, "30 by default; for the paper's recipe, the most")
          ->check(CLI::Range(1, 10'000)),
      command.add_option("--rate", recipe.rate, "The highest learning rate; 0.001 by default")
          ->check(CLI::Range(1e-9, 1.0))};
}

}  // namespace oculax
