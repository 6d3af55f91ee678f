// `train risk` and `train elongation`.

#include <iostream>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "training/myopia/elongation_study.h"
#include "training/myopia/risk_study.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

void Print(const TextTable& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::cout << std::format("{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i)
      std::cout << std::format("  {:>{}}", row[i], widths[i]);
    std::cout << '\n';
  }
  std::cout << '\n' << std::flush;
}

template <typename Enum, std::size_t Count>
std::vector<std::string> Choices(const Names<Enum, Count>& names) {
  return {names.names.begin(), names.names.end()};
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
  AddChoice(command, "--recipe", options.recipe, Choices(kRecipes),
            "paper follows the text; default mends its flaws");
  command.add_option("--folds", options.folds, "Folds of patients")
      ->capture_default_str()
      ->check(CLI::Range(2, 100));
  command.add_option("--seed", options.seed, "Sets the folds and every other random choice")
      ->capture_default_str();
  command.add_option("--name", options.name, "The model's name in replies; by default its file's");
  command.add_option("--description", options.description,
                     "A sentence about the cohort, to open the evidence in every reply");
  AddTableOptions(command, options.table);
  command.callback([&options, out, train] {
    RequireDifferentFiles("--out", *out, options.cohort);
    if (options.name.empty()) options.name = out->stem();
    Progress progress;
    options.on_cohort = [](const CohortFlow& flow) { Print(FlowTable(flow)); };
    options.on_progress = [&](double share) { progress.Show(share, "of the folds"); };
    const StudyOutput output = train();
    progress.Hide();
    std::ranges::for_each(output.summary, Print);
    const std::string report = fs::path(*out).replace_extension(".report");
    WriteFile(*out, output.model);
    WriteFile(report + ".html", output.html);
    WriteFile(report + ".json", output.json);
    std::cout << std::format("Wrote {}, {}.html and {}.json\n", out->string(), report, report);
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
  AddAcuityOption(command, options->visits.acuity);
  command.add_option("--repeats", options->repeats, "Rounds of validation, each with new folds")
      ->capture_default_str()
      ->check(CLI::Range(1, 100));
  command.add_flag("--smote,!--no-smote", options->smote,
                   "Oversample onsets for the trees; by default only the paper's recipe does");
  const auto set_horizons = [options](const std::vector<std::string>& names) {
    for (const std::string& name : names) options->horizons.push_back(kHorizons.Parse(name));
  };
  command
      .add_option_function<std::vector<std::string>>("--horizon", set_horizons, "Train only these")
      ->check(CLI::IsMember(Choices(kHorizons)));
  command
      .add_option("--outcome", options->outcome_column,
                  "A yes/no column of onset within --horizon, for a table of one visit a child")
      ->type_name("COLUMN");
  command
      .add_option("--extra-input", options->visits.extra_inputs,
                  "Further numeric columns to learn from")
      ->type_name("COLUMN")
      ->delimiter(',');
}

void AddTrainElongation(CLI::App& train) {
  const auto options = std::make_shared<ElongationTrainingOptions>();
  CLI::App& command = *train.add_subcommand(
      "elongation",
      "Train and validate a model of physiological elongation on a clinic's biometry");
  command.footer("Example:\n  oculax train elongation --cohort biometry.csv --out elongation.json");
  AddStudy(command, options->study, [options] { return TrainElongation(*options); });
  std::vector<std::string> smooth = Choices(kLengthModels);
  smooth.pop_back();  // Trees have no derivative.
  AddChoice<std::optional<LengthModelKind>, LengthModelKind>(
      command, "--model", options->model, smooth, "Serve this one, whichever is best");
}

}  // namespace oculax
