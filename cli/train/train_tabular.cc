// `train risk`, `train forecast` and `train elongation`.

#include "cli/commands/commands.h"
#include "cli/output/progress.h"
#include "cli/train/study.h"
#include "cli/train/tabular_check.h"
#include "service/starter_models.h"
#include "training/myopia/elongation/elongation_study.h"
#include "training/myopia/forecast/forecast_study.h"
#include "training/myopia/risk/risk_study.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

void AddRecipeOption(CLI::App& command, Recipe& recipe) {
  AddChoice(command, "--recipe", recipe, kRecipes.All(),
            "paper follows the text; default mends its flaws");
}

void AddAgeMarginOption(CLI::App& command, StudyOptions& options) {
  command
      .add_option(
          "--age-margin", options.age_margin_years,
          "Years beyond the table's ages that the model covers, where those are a class's mean")
      ->check(CLI::Range(0.0, 2.0));
}

// `options` must live as long as `train`, which the command keeps.
void AddStudy(CLI::App& command, StudyOptions& options, const std::function<StudyOutput()>& train) {
  const auto out = std::make_shared<fs::path>();
  command.add_option("--cohort", options.cohort, "CSV or xlsx, with cycloplegic refractions")
      ->type_name("TABLE")
      ->required();
  command.add_option("--out", *out, "The model to write; its report goes beside it")
      ->type_name("FILE")
      ->required();
  command.add_option("--folds", options.folds, "Folds of patients")
      ->capture_default_str()
      ->check(CLI::Range(2, 100));
  command.add_option("--seed", options.seed, "Sets the folds and every other random choice")
      ->capture_default_str();
  AddLabelOptions(command, options.name, options.description);
  command.add_option("--credit", options.credit,
                     "A notice that the data's owners ask for, for the card");
  AddPopulationOption(command, options.population)
      ->description("Where the children grew up, for the card");
  AddTableOptions(command, options.table);
  const auto overwrite = std::make_shared<bool>();
  AddOverwriteOption(command, *overwrite);
  command.callback([&options, out, overwrite, train, kind = command.get_name() + " model"] {
    const StudyFiles files(*out, kind, {options.cohort}, *overwrite);
    if (options.name.empty()) options.name = out->stem();
    options.references = ModelOrStarter({}, "growth_references.json");
    Progress progress;
    options.on_cohort = PrintFlow;
    options.on_progress = [&](double share) { progress.Show(share, "of the folds"); };
    const StudyOutput output = train();
    progress.Hide();
    files.Write(output);
  });
}

}  // namespace

void AddTrainRisk(CLI::App& train) {
  const auto options = std::make_shared<RiskTrainingOptions>();
  CLI::App& command =
      *train.add_subcommand("risk", "Train and validate myopia risk models on a clinic's visits");
  command.footer(
      "Example:\n  oculax train risk --cohort visits.xlsx --acuity snellen --out risk.json");
  AddStudy(command, options->study, [options] { return TrainRisk(*options); });
  AddRecipeOption(command, options->study.recipe);
  AddAgeMarginOption(command, options->study);
  AddOutcomeOptions(command, *options);
  command.add_option("--repeats", options->repeats, "Rounds of validation, each with new folds")
      ->capture_default_str()
      ->check(CLI::Range(1, 100));
  command.add_flag("--smote,!--no-smote", options->smote,
                   "Oversample onsets for the trees; by default only the paper's recipe does");
  command
      .add_option("--extra-input", options->study.columns.extra_inputs,
                  "Further numeric columns to learn from")
      ->type_name("COLUMN")
      ->delimiter(',');
}

void AddTrainForecast(CLI::App& train) {
  const auto options =
      std::make_shared<StudyOptions>(StudyOptions{.columns = {.read_acuity = false}, .folds = 5});
  CLI::App& command = *train.add_subcommand(
      "forecast", "Train and validate forecasts of refraction and length on a clinic's visits");
  command.footer("Example:\n  oculax train forecast --cohort visits.xlsx --out forecast.json");
  AddStudy(command, *options, [options] { return TrainForecast(*options); });
  AddAgeMarginOption(command, *options);
}

void AddTrainElongation(CLI::App& train) {
  const auto options = std::make_shared<ElongationTrainingOptions>();
  CLI::App& command = *train.add_subcommand(
      "elongation",
      "Train and validate a model of physiological elongation on a clinic's biometry");
  command.footer("Example:\n  oculax train elongation --cohort biometry.csv --out elongation.json");
  AddStudy(command, options->study, [options] { return TrainElongation(*options); });
  options->study.columns.read_acuity = false;
  AddRecipeOption(command, options->study.recipe);
  std::vector<std::string> smooth = kLengthModels.All();
  smooth.pop_back();  // Trees have no derivative.
  AddChoice<std::optional<LengthModelKind>, LengthModelKind>(
      command, "--model", options->model, smooth, "Serve this one, whichever is best");
}

}  // namespace oculax
