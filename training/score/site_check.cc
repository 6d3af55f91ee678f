#include "training/score/site_check.h"

#include <algorithm>

#include "models/export.h"
#include "training/score/fundus_report.h"
#include "training/statistics/conformal.h"
#include "training/statistics/folds.h"

namespace oculax {
namespace {

constexpr std::size_t kFolds = 10;
constexpr std::size_t kFewestEyes = 50;
// Calibration's folds keep nine tenths of the patients, and an interval needs 19.
constexpr std::size_t kFewestPatients = 22;
// Scoring fits no model, and so few leave it "NOT validated".
constexpr std::size_t kFewestScored = 5;

Cohort LoadUnseen(const FundusModel& model, const SiteCheckOptions& options) {
  CohortSource source = options.cohort;
  source.target = model.card.target;
  Cohort cohort = LoadCohort(
      source, [&](std::string_view bytes) { return model.Prepare(bytes); }, options.progress);
  cohort.ExcludePatientsWith(model.card.fitted_photos);
  options.on_cohort(cohort.flow);
  return cohort;
}

std::vector<LengthEstimate> EstimateAll(const FundusModel& model, const Cohort& cohort,
                                        const ShowProgress& progress) {
  std::vector<LengthEstimate> estimates;
  for (const std::vector<float>& features : FeaturesOf(model, cohort, cohort.All(), progress))
    estimates.push_back(model.head.Estimate(
        features, model.card.covariates.Encode(cohort.eyes[estimates.size()].patient)));
  return estimates;
}

// Each fold's estimates as `calibration` from the other folds moves them. The baseline sees every
// fold: refitted, its noise alone would let a model that ignores the photo beat it one time in
// four.
Predictions CrossFitted(
    const Cohort& cohort, const std::vector<LengthEstimate>& estimates, std::uint64_t seed,
    const std::function<std::optional<SiteCalibration>(const Indices&)>& calibration) {
  const int count = static_cast<int>(std::min(kFolds, cohort.PatientCount(cohort.All())));
  const std::vector<int> folds = GroupedFolds(cohort.Patients(cohort.All()), {}, count, seed);
  Predictions all;
  for (int fold = 0; fold < count; ++fold) {
    Predictions part{.rows = RowsIn(folds, fold)};
    part.baseline = BaselineEstimates(cohort, cohort.All(), part.rows);
    const std::optional<SiteCalibration> site = calibration(RowsOutside(folds, fold));
    for (const std::size_t row : part.rows) {
      const LengthEstimate estimate = site ? Calibrated(estimates[row], *site) : estimates[row];
      part.estimates.push_back(estimate.axial_length_mm);
      part.intervals.push_back(estimate.interval_mm);
    }
    all.Append(part);
  }
  return all;
}

// Fifty eyes are too few to split, so each patient's errors come from a line fitted to the others.
// They are in units of the model's own interval, which a mixture head widens where it is unsure.
SiteCalibration FitSite(const Cohort& cohort, const std::vector<LengthEstimate>& estimates,
                        const Indices& rows) {
  const std::vector<int> patients = cohort.Patients(rows);
  const std::vector<double> measured = cohort.Targets(rows);
  std::vector<double> lengths;
  for (const std::size_t row : rows) lengths.push_back(estimates[row].axial_length_mm);
  const int count = static_cast<int>(std::min<std::size_t>(50, cohort.PatientCount(rows)));
  const std::vector<int> folds = GroupedFolds(patients, {}, count, 1);
  std::vector<double> errors(rows.size());
  for (int fold = 0; fold < count; ++fold) {
    const Indices others = RowsOutside(folds, fold);
    const SiteCalibration line =
        FitLine(Pick(lengths, others), Pick(measured, others), Pick(patients, others));
    for (const std::size_t i : RowsIn(folds, fold)) {
      const LengthEstimate moved = Calibrated(estimates[rows[i]], line);
      errors[i] = std::abs(measured[i] - moved.axial_length_mm) /
                  (moved.interval_mm.high - moved.axial_length_mm);
    }
  }
  SiteCalibration site = FitLine(lengths, measured, patients);
  site.interval_scale = ConformalBound(errors, patients);
  if (!std::isfinite(site.interval_scale))
    throw Error(Code::kFailed,
                "The model's intervals have no width to calibrate: see head.residual_quantiles_mm "
                "in its card.");
  return site;
}

void RequireEnoughEyes(const Cohort& cohort) {
  std::set<std::pair<std::string, std::size_t>>
      eyes;  // Where the table names no eye, each photo is one.
  for (const CohortEye& eye : cohort.eyes)
    eyes.emplace(eye.patient_id, eye.eye ? static_cast<std::size_t>(*eye.eye) : 2 + eye.row);
  const std::size_t patients = cohort.PatientCount(cohort.All());
  if (eyes.size() < kFewestEyes || patients < kFewestPatients) {
    throw Error(Code::kInvalidInput,
                "Calibration needs {} measured eyes of {} patients who are new to the model, but "
                "there are {} of {}.",
                kFewestEyes, kFewestPatients, eyes.size(), patients);
  }
}

}  // namespace

StudyOutput ValidateModel(const SiteCheckOptions& options) {
  const FundusModel model = LoadFundusModel(ModelFile::Open(options.model), options.engine);
  const Cohort cohort = LoadUnseen(model, options);
  if (const std::size_t patients = cohort.PatientCount(cohort.All()); patients < kFewestScored) {
    throw Error(Code::kInvalidInput,
                "Scoring needs {} measured patients who are new to the model, but there are {}.",
                kFewestScored, patients);
  }
  const Predictions predictions =
      CrossFitted(cohort, EstimateAll(model, cohort, options.progress), options.seed,
                  [](const Indices&) { return std::nullopt; });
  Card here = model.card;
  here.validation = Validate(cohort, predictions);
  FundusReport report("Validation of " + model.card.name,
                      EvidenceOf(here, Score(cohort, predictions)), cohort);
  report.page().AddParagraph(std::format("The model's SHA-256 is {}. Its own card says: {}",
                                         model.sha256, model.card.evidence));
  report.json()["model"] = {
      {"name", model.card.name}, {"sha256", model.sha256}, {"evidence", model.card.evidence}};
  report.AddAccuracy(predictions, std::format("As served, on the engine {}. The baseline is fitted "
                                              "to this whole cohort, which favours it.",
                                              model.engine->traits().name));
  report.AddHeatmaps(model, predictions, options.progress);
  return report.Finish(predictions, {});
}

StudyOutput CalibrateModel(const SiteCheckOptions& options, const ModelLabel& label) {
  const ModelFile original = ModelFile::Open(options.model);
  Card card = original.card();
  if (!card.EstimatesLength())
    throw Error(Code::kFailed, "The model estimates {}, not axial length.", card.target);
  const Weights weights = original.ReadWeights();
  EngineOptions exact = options.engine;
  exact.full_precision = true;  // Another slope changes what reduced precision costs.
  FundusModel model = LoadFundusModel(original, exact);
  // An earlier calibration is replaced, not built upon.
  card.calibration.reset();
  std::erase_if(card.fitted_photos,
                [](const std::string& mark) { return mark.starts_with(kCalibrationMark); });
  model.card.fitted_photos = card.fitted_photos;
  model.head = Head(card, weights);
  const Cohort cohort = LoadUnseen(model, options);
  RequireEnoughEyes(cohort);

  const std::vector<LengthEstimate> estimates = EstimateAll(model, cohort, options.progress);
  const Scores before =
      Score(cohort, CrossFitted(cohort, estimates, options.seed,
                                [&](const Indices&) { return original.card().calibration; }));
  const Predictions predictions =
      CrossFitted(cohort, estimates, options.seed,
                  [&](const Indices& rows) { return FitSite(cohort, estimates, rows); });
  const Scores after = Score(cohort, predictions);
  const SiteCalibration site = FitSite(cohort, estimates, cohort.All());
  card.calibration = site;
  card.age_sex_mm = FitBaseline(cohort, cohort.All(), card.covariates);
  card.validation = Validate(cohort, predictions);
  card.evidence = label.Evidence(std::format("{}, calibrated on {} measured photos. {}", card.name,
                                             cohort.eyes.size(), EvidenceOf(card, after)));
  Json training = Json::parse(card.training);
  training["calibration"] = CohortJson(cohort);
  training["calibration"]["from"] = {
      {"name", card.name}, {"sha256", model.sha256}, {"evidence", original.card().evidence}};
  card.training = training.dump();
  card.accuracy = ScoresJson(after).dump();
  card.name = label.name;
  for (const CohortEye& eye : cohort.eyes) {
    for (const std::string& mark : eye.marks) card.fitted_photos.insert(kCalibrationMark + mark);
  }
  const auto photos = PhotosForShortcuts(cohort, cohort.All());
  const ModelFile file = card.IsForeign()
                             ? WrapForeignModel(card, original.bytes(), photos)
                             : ExportModel(card, weights, photos, original.ReadCompressed());

  FundusReport report("Calibration of " + original.card().name, card.evidence, cohort);
  report.page().AddHeading("Calibration");
  report.page().AddParagraph(std::format(
      "Length = {:.3f} × the model's {:+.2f} mm. Its intervals are made {:.2f} times as wide.",
      site.slope, site.intercept_mm, site.interval_scale));
  TextTable change{{"Calibration", "MAE (mm)", "Bias (mm)", "Within the 95% interval"}};
  for (const auto& [name, scores] : {std::pair("Before", before), std::pair("After", after)})
    change.push_back({name, Fixed(scores.model.mae, 3), Fixed(scores.model.bias, 3),
                      Fixed(100 * scores.coverage, 1) + "%"});
  report.AddSummaryTable(change, "After");
  report.json()["before"] = ScoresJson(before);
  report.AddAccuracy(predictions,
                     "Over ten folds of patients, each scored with a calibration fitted to the "
                     "other nine. The baseline is fitted to all ten.");
  model.head = Head(card, weights);
  report.AddHeatmaps(model, predictions, options.progress);
  StudyOutput output = report.Finish(predictions, {});
  output.model = file.bytes();
  return output;
}

}  // namespace oculax
