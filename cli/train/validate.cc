#include <iostream>

#include "cli/program.h"
#include "cli/train/tabular_check.h"
#include "core/machine.h"
#include "training/score/cross_validation.h"
#include "training/score/site_check.h"

namespace oculax {
namespace {

struct ValidateOptions {
  bool study = false;
  CrossValidationOptions validation;
  FundusModelOptions model;
  RiskTrainingOptions tabular;
  std::filesystem::path out;
  bool overwrite = false;
};

void Validate(ValidateOptions options) {
  const bool tabular = FindTabularModel(options.model.file);
  FittingOptions& fitting = options.validation.fitting;
  const std::filesystem::path model = options.model.FileOrStarter();
  const StudyFiles files(options.out / "validation",
                         options.study ? "study" : "validation of " + model.filename().string(),
                         {fitting.cohort.table}, options.overwrite);
  if (tabular) {
    files.Write(CheckTabular(model, fitting.cohort, fitting.recipe.seed, options.tabular,
                             SiteCheck::kValidate));
    return;
  }
  RetainFreedMemory(2000 * kMiB);
  if (!options.study) {
    files.Write(ValidateModel({.model = model,
                               .engine = options.model.engine,
                               .cohort = fitting.cohort,
                               .seed = fitting.recipe.seed,
                               .progress = fitting.run.progress,
                               .on_cohort = PrintFlow}));
    return;
  }
  fitting.run.device = ChooseDevice(options.model.engine.device);
  options.validation.folder = options.out / "folds";
  const StudyOutput output = CrossValidate(options.validation);
  if (const auto& fold = options.validation.only_split) {
    std::cout << std::format(
        "Fold {} is done. When all are, run this without --fold for the report.\n", *fold);
  } else {
    files.Write(output);
  }
}

}  // namespace

void AddValidate(CLI::App& app) {
  const auto options = std::make_shared<ValidateOptions>();
  CrossValidationOptions& validation = options->validation;
  CLI::App& command = *app.add_subcommand(kValidate.name, kValidate.help);
  command.footer(
      "Examples:\n  oculax validate --model site.pt --cohort eyes.csv --out scores\n"
      "  oculax validate --model starter-risk-western --cohort visits.csv --out scores\n"
      "  oculax validate --study --cohort eyes.csv --out study --fold $SLURM_ARRAY_TASK_ID");
  command
      .add_option("--out", options->out,
                  "The folder for the report, and for the study's finished folds")
      ->type_name("DIR")
      ->required();
  CLI::Option* study =
      command.add_flag("--study", options->study, "Cross-validate the paper's six sets of inputs");
  study->excludes(AddFundusModelOptions(command, options->model).front());
  std::vector<CLI::Option*> for_study = AddFittingOptions(command, validation.fitting);
  std::vector<std::string> variants;
  variants.reserve(kVariants.size());
  for (const Variant& variant : kVariants) variants.emplace_back(variant.name);
  for_study.insert(
      for_study.end(),
      {command.add_option("--folds", validation.outer_folds, "Test folds")
           ->check(CLI::Range(2, 100))
           ->capture_default_str(),
       command.add_option("--inner-folds", validation.inner_folds, "Validation folds within each")
           ->check(CLI::Range(2, 100))
           ->capture_default_str(),
       command.add_option("--variants", validation.variants, "Only these inputs")
           ->delimiter(',')
           ->check(CLI::IsMember(variants)),
       command
           .add_option("--fold", validation.only_split,
                       "Run only this one of the folds x inner folds, from 0")
           ->check(CLI::NonNegativeNumber)});
  for (CLI::Option* option : for_study) option->needs(study)->group("Study options");
  AddOutcomeOptions(command, options->tabular);
  command.get_option("--model")->description(
      "Fundus, risk, forecast or elongation model; the fundus starter by default");
  AddOverwriteOption(command, options->overwrite);
  command.callback([options] { Validate(*options); });
}

}  // namespace oculax
