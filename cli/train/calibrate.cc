#include "cli/program.h"
#include "cli/train/tabular_check.h"
#include "training/score/site_check.h"

namespace oculax {

void AddCalibrate(CLI::App& app) {
  struct Options {
    SiteCheckOptions check{.progress = TerminalProgress(), .on_cohort = PrintFlow};
    FundusModelOptions model;
    ModelLabel label;
    RiskTrainingOptions tabular;
    std::filesystem::path out;
    bool overwrite = false;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(kCalibrate.name, kCalibrate.help);
  command.footer("Example:\n  oculax calibrate --model theirs.pt --cohort eyes.csv --out ours.pt");
  command
      .add_option("--model", options->model.file,
                  "Fundus, risk, forecast or elongation model; the fundus starter by default")
      ->type_name("FILE");
  command.add_option("--out", options->out, "The model to write; its report goes beside it")
      ->type_name("FILE")
      ->required();
  command.add_option("--seed", options->check.seed, "Sets the folds")->capture_default_str();
  AddCohortOptions(command, options->check.cohort);
  AddLabelOptions(command, options->label.name, options->label.description);
  AddDeviceOption(command, options->check.engine.device);
  AddOutcomeOptions(command, options->tabular);
  AddOverwriteOption(command, options->overwrite);
  command.callback([options] {
    const bool tabular = FindTabularModel(options->model.file);
    options->check.model = options->model.FileOrStarter();
    const StudyFiles files(options->out, "calibrated model",
                           {options->check.cohort.table, options->check.model}, options->overwrite);
    if (options->label.name.empty()) options->label.name = options->out.stem();
    options->tabular.study.name = options->label.name;
    options->tabular.study.description = options->label.description;
    files.Write(tabular ? CheckTabular(options->check.model, options->check.cohort,
                                       options->check.seed, options->tabular, SiteCheck::kCalibrate)
                        : CalibrateModel(options->check, options->label));
  });
}

}  // namespace oculax
