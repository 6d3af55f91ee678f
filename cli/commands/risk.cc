#include "cli/batch/children_run.h"
#include "cli/options/entry_options.h"
#include "core/text.h"

namespace oculax {
namespace {

struct RiskOptions {
  ChildrenOptions shared;
  Patient patient;
  Entry entry;
  std::array<std::string, 2> acuities;
};

History ByHand(const RiskOptions& options) {
  Entry entry = options.entry;
  entry.when.age_years = options.patient.age_years;
  for (std::size_t eye = 0; eye < 2; ++eye) {
    if (options.acuities.at(eye).empty()) continue;
    entry.eyes.at(eye)->acuity_logmar =
        ToLogMar(std::string("acuity") + kEyeSuffixes.at(eye), options.acuities.at(eye),
                 options.shared.columns.acuity);
  }
  return {.sex = options.patient.sex, .entries = {entry}};
}

}  // namespace

void AddRisk(CLI::App& app) {
  const auto options = std::make_shared<RiskOptions>();
  Entry& entry = options->entry;
  Background& visit = entry.background;
  CLI::App& command =
      *app.add_subcommand("risk", "A child's risk of becoming myopic, from cycloplegic refraction");
  command.footer(
      "Examples:\n  oculax risk --age 7 --sex F --ser-od 0.25 --ser-os 0.5 --population western\n  "
      "oculax risk "
      "visits.xlsx --acuity snellen --model risk.json --out risks.csv");
  std::vector<CLI::Option*> by_hand = AddPatientOptions(command, options->patient);
  for (std::size_t eye = 0; eye < 2; ++eye) {
    const std::string suffix = eye == 0 ? "-od" : "-os";
    std::ranges::copy(
        AddRefractionOptions(command, entry.eyes.at(eye).emplace().refraction, suffix),
        std::back_inserter(by_hand));
    by_hand.push_back(command.add_option("--acuity" + suffix, options->acuities.at(eye),
                                         "Visual acuity, in the notation of --acuity"));
  }
  for (std::size_t i = 0; i < kHistoryFlags.size(); ++i) {
    std::string flag = std::format("--{}", kHistoryFlags.at(i));
    std::ranges::replace(flag, '_', '-');
    by_hand.push_back(
        command.add_option(flag, visit.flags.at(i), "Whether there is anything of note")
            ->type_name("yes|no"));
  }
  by_hand.push_back(
      command.add_flag("--first-visit", visit.first_visit,
                       "This is the child's first visit, which the \"ever\" horizon needs"));
  const auto set_extras = [&visit](const std::vector<std::pair<std::string, std::string>>& pairs) {
    for (const auto& [name, text] : pairs) {
      std::optional<double> value = ParseNumber(text);
      if (!value) value = ParseYesNo(text);
      if (!value)
        throw CLI::ValidationError("--extra-input", Quoted(text) + " is no number, yes or no");
      visit.extra_inputs[name] = *value;
    }
  };
  by_hand.push_back(
      command
          .add_option_function<std::vector<std::pair<std::string, std::string>>>(
              "--extra-input", set_extras, "An input of the site's own model; repeatable")
          ->delimiter('=')
          ->type_name("NAME=VALUE"));
  by_hand.push_back(
      AddNumber(command, "--ser-change", visit.ser_change_d_per_year,
                "The change in refraction over about the last year, in dioptres a year"));
  std::ranges::copy(AddConditionOptions(command, entry), std::back_inserter(by_hand));
  AddChildrenOptions(command, options->shared, &options->shared.models.risk, by_hand);
  command.callback([options] {
    if (options->shared.inputs.empty() && !options->patient.age_years)
      throw Error(Code::kUsage, "Give a table, or --age, --sex and a refraction.");
    AnswerChildren(options->shared, v1::AssessChildRequest::VIEW_RISK, ByHand(*options));
  });
}

}  // namespace oculax
