#include "cli/batch/children_run.h"
#include "cli/options/entry_options.h"

namespace oculax {
namespace {

struct ElongationOptions {
  ChildrenOptions shared;
  Patient patient;
  Entry entry;
  std::optional<double> ortho_k_from_age;
};

History ByHand(const ElongationOptions& options) {
  History history{.sex = options.patient.sex, .entries = {options.entry}};
  history.entries.front().when.age_years = options.patient.age_years;
  if (options.ortho_k_from_age)
    history.treatments.push_back({.therapy = {.product = Product::kOrthoK},
                                  .start = {.age_years = options.ortho_k_from_age}});
  return history;
}

}  // namespace

void AddElongation(CLI::App& app) {
  const auto options = std::make_shared<ElongationOptions>();
  Entry& entry = options->entry;
  EyeExam& exam = entry.eyes[kUnnamedEye].emplace(EyeExam{.length_source = LengthSource::kOptical});
  CLI::App& command = *app.add_subcommand(
      "elongation",
      "An eye's physiological elongation and excess growth, from cycloplegic refraction");
  command.footer(
      "Examples:\n  oculax elongation --age 9 --sex M --ser -2.5 --k-mean 43.2 --to-age 10 "
      "--al-start 24.31 --al-end 24.62\n"
      "  oculax elongation visits.csv --out growth.csv");
  std::vector<CLI::Option*> by_hand{
      AddNumber(command, "--k-mean", exam.k_mean_d,
                "Mean keratometry in dioptres, from before any ortho-K"),
      AddNumber(command, "--cct", exam.cct_um, "Central corneal thickness in micrometres"),
      AddNumber(command, "--wtw", exam.wtw_mm, "White-to-white diameter in mm"),
      AddNumber(command, "--acd", exam.acd_mm,
                "Anterior chamber depth in mm; with --al-start it gives lens power"),
      AddNumber(command, "--to-age", entry.to_age_years, "The later age"),
      AddNumber(command, "--al-start", exam.axial_length_mm,
                "Axial length at --age, from an optical biometer and never from a photo"),
      AddNumber(command, "--al-end", exam.end_length_mm, "The same at --to-age"),
      AddNumber(command, "--ortho-k-from-age", options->ortho_k_from_age,
                "The age at which ortho-K wear began")};
  for (const auto& group :
       {AddPatientOptions(command, options->patient),
        AddRefractionOptions(command, exam.refraction, ""), AddConditionOptions(command, entry)}) {
    by_hand.insert(by_hand.end(), group.begin(), group.end());
  }
  AddChildrenOptions(command, options->shared, &options->shared.models.elongation, by_hand);
  command.callback([options] {
    if (options->shared.inputs.empty() && !options->patient.age_years)
      throw Error(Code::kUsage, "Give a table, or --age, --sex, --ser and --k-mean.");
    AnswerChildren(options->shared, v1::AssessChildRequest::VIEW_ELONGATION, ByHand(*options));
  });
}

}  // namespace oculax
