#include "training/fit/site_model.h"

#include <algorithm>

#include "models/export.h"
#include "training/score/fundus_report.h"
#include "training/statistics/folds.h"

namespace oculax {
namespace {

constexpr std::size_t kFewestPatients = 100;
constexpr std::size_t kFewestSetAside = 20;  // For a conformal interval, and for the bootstrap.

enum class Part : std::uint8_t { kTest, kCalibration, kValidation, kTraining };
constexpr Names<Part, 4> kParts{.field = "part",
                                .names = {"test", "calibration", "validation", "training"}};

// Of the patients, 15% test, 10% calibrate and 10% validate. The split never looks at a label.
// Those whom the initial weights were fitted on can only train.
std::vector<Part> SplitByPatient(const Cohort& cohort, const InitialWeights& initial,
                                 const RecipeOptions& options) {
  const Indices seen = cohort.RowsOfPatientsWith(initial.fitted_photos);
  const Indices fresh = Where(cohort.eyes.size(),
                              [&](std::size_t i) { return !std::ranges::binary_search(seen, i); });
  const std::size_t patients = cohort.PatientCount(fresh);
  if (patients < kFewestPatients) {
    throw Error(Code::kInvalidInput,
                "Training needs at least {} patients{}, but there are {}. With 50 measured eyes, "
                "`oculax calibrate` adapts a model.",
                kFewestPatients, seen.empty() ? "" : " who are new to the initial weights",
                patients);
  }
  const std::size_t test_end = std::max(kFewestSetAside, patients * 15 / 100);
  const std::size_t calibration_end = test_end + std::max(kFewestSetAside, patients / 10);
  const std::size_t validation_end =
      calibration_end + (options.recipe == FundusRecipe::kQuick ? 0 : patients / 10);
  const std::vector<int> ranks =
      GroupedFolds(cohort.Patients(fresh), {}, static_cast<int>(patients), options.seed);
  std::vector<Part> parts(cohort.eyes.size(), Part::kTraining);
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    parts[fresh[i]] = static_cast<Part>(std::ranges::count_if(
        std::array{test_end, calibration_end, validation_end},
        [&](std::size_t end) { return std::cmp_greater_equal(ranks[i], end); }));
  }
  return parts;
}

std::string Method(const RecipeOptions& options, const InitialWeights& initial) {
  return std::format("{} at {} pixels from {}, by the {} recipe with seed {}", options.Network(),
                     options.size, initial.description, kFundusRecipes.Of(options.recipe),
                     options.seed);
}

}  // namespace

std::vector<std::filesystem::path> PhotosForShortcuts(const Cohort& cohort, const Indices& rows) {
  constexpr std::size_t kEnough = 150;
  // The limits on reduced precision are in millimetres.
  if (cohort.target != kLengthTarget || !CpuEngineRunsHere()) return {};
  std::vector<std::filesystem::path> photos(std::min(kEnough, rows.size()));
  for (std::size_t i = 0; i < photos.size(); ++i)
    photos[i] = cohort.eyes[rows[i * rows.size() / photos.size()]].photo;
  return photos;
}

StudyOutput TrainFundus(const FittingOptions& options, const ModelLabel& label) {
  const InitialWeights initial = LoadInitialWeights(options.recipe.Network(), options.init);
  const Cohort cohort = LoadCohort(options);
  options.on_cohort(cohort.flow);
  const std::vector<Part> parts = SplitByPatient(cohort, initial, options.recipe);
  const auto rows = [&](Part part) {
    return Where(parts.size(), [&](std::size_t i) { return parts[i] == part; });
  };

  Fitter fitter(cohort, options.recipe, initial);
  Fitted fitted =
      fitter.Fit(rows(Part::kTraining), rows(Part::kValidation), cohort.Covariates(), options.run);
  const double reach =
      ConformalReach(cohort, rows(Part::kCalibration),
                     fitter.Estimate(fitted, rows(Part::kCalibration), options.run));
  Predictions test{.rows = rows(Part::kTest),
                   .estimates = fitter.Estimate(fitted, rows(Part::kTest), options.run)};
  test.intervals = Around(test.estimates, reach);
  test.baseline = BaselineEstimates(cohort, rows(Part::kTraining), test.rows);

  Card& card = fitted.card;
  const Scores scores = Score(cohort, test);
  card.name = label.name;
  card.residuals = {{0.025, -reach}, {0.975, reach}};
  card.age_sex_mm = FitBaseline(cohort, rows(Part::kTraining), card.covariates);
  card.validation = Validate(cohort, test);
  card.evidence = label.Evidence(
      std::format("Trained on {} photos of {} patients. {}", rows(Part::kTraining).size(),
                  cohort.PatientCount(rows(Part::kTraining)), EvidenceOf(card, scores)));
  card.accuracy = ScoresJson(scores).dump();
  Json training = CohortJson(cohort);
  training["method"] = Method(options.recipe, initial);
  if (fitted.penalty) training["penalty"] = *fitted.penalty;
  TextTable split{{"Part", "Photos", "Patients"}};
  for (const Part part : {Part::kTraining, Part::kValidation, Part::kCalibration, Part::kTest}) {
    training["photos"][kParts.Of(part)] = rows(part).size();
    split.push_back({Title(kParts.Of(part)), std::to_string(rows(part).size()),
                     std::to_string(cohort.PatientCount(rows(part)))});
  }
  card.training = training.dump();
  card.fitted_photos = initial.fitted_photos;
  std::vector<std::string> part_names;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    part_names.push_back(kParts.Of(parts[i]));
    if (parts[i] != Part::kTest)
      card.fitted_photos.insert(cohort.eyes[i].marks.begin(), cohort.eyes[i].marks.end());
  }
  const Indices set_aside =
      Where(parts.size(), [&](std::size_t i) { return parts[i] != Part::kTraining; });
  const ModelFile file = ExportModel(card, fitted.weights, PhotosForShortcuts(cohort, set_aside));

  FundusReport report("Fundus model " + label.name, card.evidence, cohort);
  report.AddSummaryTable(split);
  report.AddAccuracy(test,
                     "On the test patients, whom nothing fitted has seen. The intervals are "
                     "conformal, from the calibration patients.");
  report.AddCurve(fitted.curve,
                  std::format("The network is {}. Training error is taken on the batches as they "
                              "were drawn, so augmentation and batch norm raise it.",
                              Method(options.recipe, initial)));
  report.AddHeatmaps(LoadFundusModel(file, {.device = DeviceChoice::kCpu}), test,
                     options.run.progress);
  report.json()["training"] = training;
  if (fitted.photos_per_second > 0)
    report.json()["photos_per_second"] = Rounded(fitted.photos_per_second, 1);
  StudyOutput output = report.Finish(test, part_names);
  output.model = file.bytes();
  return output;
}

}  // namespace oculax
