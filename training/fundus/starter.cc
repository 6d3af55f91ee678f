#include "training/fundus/starter.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/statistics.h"
#include "models/export.h"
#include "models/fundus_model.h"
#include "training/folds.h"
#include "training/fundus/cohort.h"
#include "training/linear_models.h"
#include "training/metrics.h"

namespace oculax {
namespace {

constexpr const char* kEvidence =
    "Starter model, trained on no photo with a measured length. It recognises very long eyes; "
    "among ordinary eyes it is no better than age and sex. Not for patient care.";

// Of twenty folds of patients, three test, three calibrate and the rest train.
constexpr int kFolds = 20;
constexpr int kFirstCalibrationFold = 3;
constexpr int kFirstTrainingFold = 6;

using Eyes = std::vector<CohortEye>;

struct Recipe {
  Card card;
  MixtureHead mixture;
  Schedule schedule;
  std::optional<Teacher> teacher;
  Json text;
};

Recipe ReadRecipe(const StarterSources& sources) {
  Recipe recipe;
  ReadJson(ReadFile(sources.recipe, kMiB), "The recipe", [&](const Json& root) {
    recipe.text = root;
    recipe.card = {.name = root.at("name"),
                   .evidence = kEvidence,
                   .backbone = root.at("backbone"),
                   .input = {.size = root.at("size")}};
    recipe.card.scaling = BackboneNamed(recipe.card.backbone).scaling;
    recipe.mixture = {.long_mean_mm = root.at("long_eyes").at("mean_mm"),
                      .long_sd_mm = root.at("long_eyes").at("sd_mm")};
    recipe.schedule = {.weight_decay = root.at("weight_decay"),
                       .positive_share = root.at("myopic_share_of_batch"),
                       .seed = root.at("seed")};
    for (const Json& stage : root.at("stages")) {
      recipe.schedule.stages.push_back({.size = stage.at("size"),
                                        .batch = stage.at("batch"),
                                        .steps = stage.at("steps"),
                                        .start_rate = stage.at("start_rate"),
                                        .end_rate = stage.at("end_rate")});
      RequireWithin("A stage's size", stage.at("size"), {.low = 64, .high = 1024}, "pixels");
      RequireWithin("A stage's batch", stage.at("batch"), {.low = 2, .high = 1024}, "photos");
    }
    if (!root.contains("teacher")) return;
    const Json& teacher = root.at("teacher");
    if (sources.teacher_weights.empty()) {
      throw Error(Code::kUsage,
                  "The recipe has a teacher. Give --teacher the model.safetensors of {}.",
                  teacher.at("weights").dump());
    }
    const Backbone backbone = BackboneNamed(teacher.at("backbone").get<std::string>());
    recipe.teacher = {
        .backbone = backbone,
        .weights = SelectWeights(FromSafetensors(ReadFile(sources.teacher_weights, kMaxModelBytes)),
                                 WeightShapes(backbone.graph)),
        .loss_weight = teacher.at("loss_weight")};
  });
  return recipe;
}

bool IsComplete(const CohortEye& eye) {
  return eye.target && eye.patient.age_years && eye.patient.sex;
}

std::vector<double> Targets(const Eyes& eyes) {
  std::vector<double> targets;
  for (const CohortEye& eye : eyes)
    targets.push_back(Required(std::format("The label in row {}", eye.row), eye.target));
  return targets;
}

std::vector<int> Patients(const Eyes& eyes) {
  std::vector<std::string> names(eyes.size());
  std::ranges::transform(eyes, names.begin(), &CohortEye::patient_id);
  return NumberGroups(names);
}

// Sets the card's covariates, age range and residuals, and returns length as a function of the
// covariates.
LinearFit FitOrdinaryEyes(const Eyes& eyes, Card& card) {
  if (eyes.size() < 20)
    throw Error(Code::kInvalidInput, "At least 20 ordinary eyes are needed, but there are {}.",
                eyes.size());
  std::vector<double> ages;
  for (const CohortEye& eye : eyes) ages.push_back(Required("age", eye.patient.age_years));
  card.covariates = {.order = {Covariate::kAge, Covariate::kSex},
                     .age_mean_years = Mean(ages),
                     .age_sd_years = StandardDeviation(ages)};
  card.age_range_years = RangeOf(ages);
  Matrix covariates;
  for (const CohortEye& eye : eyes) {
    const std::vector<float> row = card.covariates.Encode(eye.patient);
    covariates.Append(std::vector<double>(row.begin(), row.end()));
  }
  std::vector<double> lengths = Targets(eyes);
  LinearFit fit = FitLeastSquares(covariates, lengths);
  for (std::size_t i = 0; i < lengths.size(); ++i) lengths[i] -= fit(covariates[i]);
  for (const double level :
       {0.0, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 1.0}) {
    card.residuals.emplace_back(level, Rounded(Quantile(lengths, level), 3));
  }
  return fit;
}

// Drops the eyes whose photo is refused, and returns the photos of the rest.
std::vector<std::vector<std::uint8_t>> PreparePhotos(Eyes& eyes, const InputSpec& spec,
                                                     Screening screening) {
  std::vector<std::vector<std::uint8_t>> photos(eyes.size());
  ParallelFor(eyes.size(), [&](std::size_t i) {
    try {
      photos[i] = PreparePhoto(ReadFile(eyes[i].photo, kMaxPhotoBytes), spec, screening).rgb;
    } catch (const Error& error) {
      if (!IsRefusal(error.code())) throw;
    }
  });
  const std::size_t before = eyes.size();
  eyes = Pick(eyes, Where(before, [&](std::size_t i) { return !photos[i].empty(); }));
  std::erase_if(photos, [](const auto& photo) { return photo.empty(); });
  LogInfo("Prepared {} photos; {} were refused.", eyes.size(), before - eyes.size());
  return photos;
}

// Screens as the server does.
std::vector<std::vector<float>> FeaturesOf(const FundusModel& model, Eyes& eyes) {
  std::vector<std::vector<float>> features;
  for (std::vector<std::uint8_t>& rgb : PreparePhotos(eyes, model.card.input, Screening::kFull)) {
    const ModelInput input{.rgb = std::move(rgb), .covariates = model.card.covariates.Neutral()};
    features.push_back(std::move(model.Features({&input}).front()));
  }
  return features;
}

Scored MyopiaScores(const FundusModel& model, Eyes& eyes) {
  Scored scored;
  for (const auto& features : FeaturesOf(model, eyes))
    scored.scores.push_back(model.head.Score(features, model.card.covariates.Neutral()));
  scored.labels = Targets(eyes);
  return scored;
}

Json TestOnLabels(const FundusModel& model, Eyes eyes, const LinearFit& calibration) {
  const Scored scored = MyopiaScores(model, eyes);
  const Range interval = BootstrapInterval(
      Patients(eyes), [&](const Indices& rows) { return Auc(Pick(scored, rows)); }, 1);
  std::vector<double> chances;
  std::ranges::transform(scored.scores, std::back_inserter(chances),
                         [&](double score) { return Sigmoid(calibration({&score, 1})); });
  return {{"photos", eyes.size()},
          {"myopic", std::ranges::count(scored.labels, 1)},
          {"auc", Rounded(Auc(scored), 4)},
          {"auc_95_by_patient", {Rounded(interval.low, 4), Rounded(interval.high, 4)}},
          {"mean_probability", Rounded(Mean(chances), 4)},
          {"myopic_share", Rounded(Mean(scored.labels), 4)}};
}

Json TestOnLengths(const FundusModel& model, Eyes eyes, const LinearFit& ordinary) {
  const auto features = FeaturesOf(model, eyes);
  const std::vector<double> measured = Targets(eyes);
  std::vector<double> estimated;
  std::vector<double> from_age_and_sex;
  int covered = 0;
  for (std::size_t i = 0; i < eyes.size(); ++i) {
    const std::vector<float> covariates = model.card.covariates.Encode(eyes[i].patient);
    const LengthEstimate estimate = model.head.Estimate(features[i], covariates);
    estimated.push_back(estimate.axial_length_mm);
    from_age_and_sex.push_back(ordinary(std::vector<double>(covariates.begin(), covariates.end())));
    covered += estimate.interval_mm.Contains(measured[i]) ? 1 : 0;
  }
  return {
      {"eyes", eyes.size()},
      {"within_95_interval", covered},
      {"mae_mm", Rounded(ScoreRegression(estimated, measured).mae, 3)},
      {"mae_of_age_and_sex_alone_mm", Rounded(ScoreRegression(from_age_and_sex, measured).mae, 3)}};
}

}  // namespace

ModelFile TrainStarter(const StarterSources& sources, const TrainingRun& run) {
  auto [card, mixture, schedule, teacher, text] = ReadRecipe(sources);
  const Eyes labelled = ReadCohort(sources.labelled_photos, "myopic_fundus", Photos::kRequired,
                                   sources.table_options);
  Eyes measured = ReadCohort(sources.measured_photos, "axial_length_mm", Photos::kRequired,
                             sources.table_options);
  Eyes ordinary =
      ReadCohort(sources.ordinary_eyes, "axial_length_mm", Photos::kIgnored, sources.table_options);
  std::set<std::string> test_patients;
  for (const CohortEye& eye : measured) test_patients.insert(eye.patient_id);
  std::erase_if(ordinary, [&](const CohortEye& eye) {
    return !IsComplete(eye) || test_patients.contains(eye.patient_id);
  });
  std::erase_if(measured, std::not_fn(IsComplete));
  const LinearFit ordinary_fit = FitOrdinaryEyes(ordinary, card);

  const std::vector<int> folds =
      GroupedFolds(Patients(labelled), Targets(labelled), kFolds, schedule.seed);
  const auto in_folds = [&](int first, int end) {
    return Pick(labelled, Where(folds.size(), [&](std::size_t i) {
                  return folds[i] >= first && folds[i] < end;
                }));
  };
  Eyes training = in_folds(kFirstTrainingFold, kFolds);
  std::vector<Example> examples;
  for (auto& rgb : PreparePhotos(training, card.input, Screening::kFieldOnly)) {
    // Zero covariates keep their weights at zero: the chance is the photo's alone.
    examples.push_back({.rgb = std::move(rgb),
                        .covariates = {0, 0},
                        .target = training[examples.size()].target == 1 ? 1.0F : 0.0F});
  }
  const Weights weights = FromSafetensors(ToSafetensors(
      TrainNetwork(BackboneNamed(card.backbone), examples, schedule, std::move(teacher), run),
      Storage::kInt8));

  FundusModel model = LoadFundusModel(ExportModel(card, weights), {.device = DeviceChoice::kCpu});
  Eyes calibration_eyes = in_folds(kFirstCalibrationFold, kFirstTrainingFold);
  const Scored scored = MyopiaScores(model, calibration_eyes);
  const LinearFit calibration = FitCalibration(scored.scores, scored.labels);
  mixture.slope = calibration.coefficients[0];
  mixture.intercept = calibration.intercept;
  mixture.ordinary_mm = ordinary_fit.intercept;
  mixture.ordinary_mm_per_covariate = ordinary_fit.coefficients;
  card.mixture = mixture;
  model.head = Head(card, weights);

  card.training = Json{{"photos_with_a_measured_length", 0},
                       {"photos", training.size()},
                       {"myopic", std::ranges::count(Targets(training), 1)},
                       {"calibration_photos", calibration_eyes.size()},
                       {"ordinary_eyes", ordinary.size()},
                       {"long_eyes", text.at("long_eyes").value("source", "")},
                       {"credits", text.value("credits", Json::array())}}
                      .dump();
  card.accuracy =
      Json{{"myopic_fundus_on_patients_set_aside",
            TestOnLabels(model, in_folds(0, kFirstCalibrationFold), calibration)},
           {"length_on_measured_eyes_set_aside", TestOnLengths(model, measured, ordinary_fit)}}
          .dump();
  std::vector<std::filesystem::path> set_aside;
  for (const Eyes& eyes : {in_folds(0, kFirstCalibrationFold), measured})
    std::ranges::transform(eyes, std::back_inserter(set_aside), &CohortEye::photo);
  return ExportModel(card, weights, set_aside);
}

}  // namespace oculax
