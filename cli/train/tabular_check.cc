#include "cli/train/tabular_check.h"

#include "service/starter_models.h"

namespace oculax {

void AddOutcomeOptions(CLI::App& command, RiskTrainingOptions& options) {
  AddAcuityOption(command, options.study.columns.acuity);
  const auto set_horizons = [&options](const std::vector<std::string>& names) {
    for (const std::string& name : names) options.horizons.push_back(kHorizons.Parse(name));
  };
  command
      .add_option_function<std::vector<std::string>>("--horizon", set_horizons,
                                                     "Of a risk model, only these")
      ->delimiter(',')
      ->check(CLI::IsMember(kHorizons.All()));
  command
      .add_option("--outcome", options.outcome_column,
                  "A yes/no column of onset within --horizon, for a table of one visit a child")
      ->type_name("COLUMN");
}

bool FindTabularModel(std::filesystem::path& model) {
  if (!exists(model) && model.string().starts_with("starter-"))
    model = ModelOrStarter({}, model.string() + ".json");
  return ReadStart(model).starts_with('{');
}

StudyOutput CheckTabular(const std::filesystem::path& model, const CohortSource& cohort,
                         std::uint64_t seed, RiskTrainingOptions options, SiteCheck check) {
  if (cohort.skip_bad_rows)
    throw Error(Code::kUsage, "--skip-bad-rows is for photos. A child's history is read whole.");
  StudyOptions& study = options.study;
  study.cohort = cohort.table;
  study.table = cohort.options;
  study.references = ModelOrStarter({}, "growth_references.json");
  study.seed = seed;
  study.on_cohort = PrintFlow;
  return CheckTabularModel(model, options, check);
}

}  // namespace oculax
