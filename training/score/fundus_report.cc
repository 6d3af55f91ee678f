#include "training/score/fundus_report.h"

#include <algorithm>
#include <map>

#include "core/statistics.h"
#include "models/attribution/heat.h"
#include "models/attribution/integrated_gradients.h"
#include "results/fundus/overlay.h"

namespace oculax {
namespace {

std::string Percent(double share) {
  return std::isnan(share) ? "n/a" : Fixed(100 * share, 1) + "%";
}
std::string CameraOf(const CohortEye& eye) {
  return eye.camera.empty() ? "not stated" : eye.camera;
}

using Subgroups = std::vector<std::pair<std::string, Indices>>;

Subgroups Bands(const std::vector<double>& values, std::vector<double> cuts) {
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  Subgroups bands{{std::format("under {:g}", cuts.front()), {}}};
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    bands.emplace_back(i + 1 < cuts.size() ? std::format("{:g} to {:g}", cuts[i], cuts[i + 1])
                                           : std::format("{:g} and over", cuts[i]),
                       Indices{});
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    bands[std::ranges::upper_bound(cuts, values[i]) - cuts.begin()].second.push_back(i);
  std::erase_if(bands, [](const auto& band) { return band.second.empty(); });
  return bands;
}

std::vector<double> Quartiles(const std::vector<double>& values, int decimals) {
  return {Rounded(Quantile(values, 0.25), decimals), Rounded(Quantile(values, 0.5), decimals),
          Rounded(Quantile(values, 0.75), decimals)};
}

std::vector<std::pair<std::string, Subgroups>> SubgroupsOf(const Cohort& cohort,
                                                           const Indices& rows) {
  std::vector<double> ages;
  std::map<std::string, Indices> sexes;
  std::map<std::string, Indices> cameras;
  for (const std::size_t row : rows) {
    const CohortEye& eye = cohort.eyes[row];
    sexes[eye.patient.sex == Sex::kMale ? "male" : "female"].push_back(ages.size());
    cameras[CameraOf(eye)].push_back(ages.size());
    ages.push_back(*eye.patient.age_years);
  }
  const std::vector<double> measured = cohort.Targets(rows);
  std::vector<std::pair<std::string, Subgroups>> all;
  if (cohort.target == kLengthTarget) {
    all.emplace_back("length", Bands(measured, {22, 24, 26, 28}));
  } else if (cohort.target != "age") {
    all.emplace_back(cohort.target, Bands(measured, Quartiles(measured, 2)));
  }
  all.emplace_back("age", Bands(ages, Quartiles(ages, 0)));
  all.emplace_back("sex", Subgroups(sexes.begin(), sexes.end()));
  all.emplace_back("camera", Subgroups(cameras.begin(), cameras.end()));
  return all;
}

std::vector<std::string> RegionCells(std::string name, const std::vector<RegionShares>& all,
                                     Json& json) {
  std::vector<std::string> cells{std::move(name)};
  for (const auto& [key, region] :
       {std::pair("disc", &RegionShares::disc), std::pair("macula", &RegionShares::macula),
        std::pair("rest", &RegionShares::rest)}) {
    std::vector<double> shares(all.size());
    std::ranges::transform(all, shares.begin(), region);
    json[key] = Rounded(Mean(shares), 3);
    cells.push_back(Percent(Mean(shares)));
  }
  return cells;
}

}  // namespace

Json CohortJson(const Cohort& cohort) {
  std::map<std::string, int> cameras;
  for (const CohortEye& eye : cohort.eyes) ++cameras[CameraOf(eye)];
  return {{"photos_by_camera", cameras}, {"exclusions", FlowJson(cohort.flow)}};
}

Json ScoresJson(const Scores& scores) {
  return {{"photos", scores.photos},
          {"model", scores.model.ToJson()},
          {"baseline", scores.baseline.ToJson()},
          {"coverage_95", Rounded(scores.coverage, 4)},
          {"interval_width", Rounded(scores.interval_width, 3)}};
}

FundusReport::FundusReport(const std::string& title, const std::string& evidence,
                           const Cohort& cohort)
    : cohort_(&cohort),
      unit_(cohort.target == kLengthTarget ? " (mm)" : ""),
      page_(title, evidence),
      json_{{"evidence", evidence}, {"target", cohort.target}, {"cohort", CohortJson(cohort)}} {
  page_.AddHeading("Cohort");
  page_.AddTable(FlowTable(cohort.flow));
}

void FundusReport::AddSummaryTable(const TextTable& table, const std::string& marked) {
  page_.AddTable(table, marked);
  summary_.push_back(table);
}

void FundusReport::AddAccuracy(const Predictions& predictions, const std::string& method) {
  const Scores scores = Score(*cohort_, predictions);
  const Validation test = Validate(*cohort_, predictions);
  json_["accuracy"] = ScoresJson(scores);
  json_["accuracy"]["patients"] = test.patients;
  json_["accuracy"]["gain_95_by_patient"] = {test.gain.low, test.gain.high};
  const auto line = [](const char* name, const RegressionMetrics& metrics,
                       const std::string& coverage) {
    return std::vector<std::string>{name,
                                    Fixed(metrics.mae, 3),
                                    Fixed(metrics.rmse, 3),
                                    Fixed(metrics.r2, 3),
                                    Fixed(metrics.bias, 3),
                                    coverage};
  };
  page_.AddHeading("Accuracy");
  page_.AddParagraph(method);
  AddSummaryTable(
      {{std::format("{} photos of {} patients", test.photos, test.patients), "MAE" + unit_,
        "RMSE" + unit_, "R²", "Bias" + unit_, "Within the 95% interval"},
       line("Model", scores.model, Percent(scores.coverage)),
       line(cohort_->target == "age" ? "Sex alone" : "Age and sex alone", scores.baseline, "")},
      "Model");
  page_.AddParagraph(
      std::format("{} The fall in mean absolute error is {} (95% interval {} to {}, resampling "
                  "patients). Prediction intervals are {} wide on average.",
                  test.gain.low > 0 ? "The photo helps." : "The photo is not shown to help.",
                  Fixed(test.baseline_mae - test.mae, 3), Fixed(test.gain.low, 3),
                  Fixed(test.gain.high, 3), Fixed(scores.interval_width, 2)));
  AddAgreement(predictions);
  AddSubgroups(predictions);
}

void FundusReport::AddAgreement(const Predictions& predictions) {
  const std::vector<double> measured = cohort_->Targets(predictions.rows);
  Series against{.style = Series::kDots};
  Series altman{.style = Series::kDots};
  std::vector<double> means;
  std::vector<double> differences;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    against.points.emplace_back(measured[i], predictions.estimates[i]);
    altman.points.emplace_back(means.emplace_back((predictions.estimates[i] + measured[i]) / 2),
                               differences.emplace_back(predictions.estimates[i] - measured[i]));
  }
  const auto guide = [](std::string name, Range x, double left, double right) {
    return Series{.name = std::move(name),
                  .style = Series::kGuide,
                  .points = {{x.low, left}, {x.high, right}}};
  };
  const Range span = RangeOf(measured);
  const double slope = Correlation(measured, predictions.estimates) *
                       StandardDeviation(predictions.estimates) / StandardDeviation(measured);
  const auto trend = [&](double x) {
    return std::pair(x, Mean(predictions.estimates) + (slope * (x - Mean(measured))));
  };
  page_.AddPlot({.title = "Predicted against measured",
                 .x_label = "Measured" + unit_,
                 .y_label = "Predicted" + unit_,
                 .series = {against,
                            guide("Equal", span, span.low, span.high),
                            {.name = "Trend, slope " + Fixed(slope, 2),
                             .points = {trend(span.low), trend(span.high)}}}});
  const double bias = Mean(differences);
  const Range limits{.low = bias - (1.96 * StandardDeviation(differences)),
                     .high = bias + (1.96 * StandardDeviation(differences))};
  const Range across = RangeOf(means);
  page_.AddPlot({.title = "Bland-Altman",
                 .x_label = "Mean of predicted and measured" + unit_,
                 .y_label = "Predicted minus measured" + unit_,
                 .series = {altman,
                            guide(std::format("Limits {:.2f} to {:.2f}", limits.low, limits.high),
                                  across, limits.low, limits.low),
                            guide("", across, limits.high, limits.high),
                            {.name = "Bias " + Fixed(bias, 2),
                             .points = {{across.low, bias}, {across.high, bias}}}}});
  json_["accuracy"]["slope_on_measured"] = Rounded(slope, 4);
  json_["accuracy"]["limits_of_agreement"] = {Rounded(limits.low, 4), Rounded(limits.high, 4)};
}

void FundusReport::AddSubgroups(const Predictions& predictions) {
  page_.AddHeading("Error by subgroup");
  page_.AddParagraph(
      "Bias is predicted minus measured. Intervals hold 95% over all patients together; a "
      "subgroup's share may be lower.");
  for (const auto& [name, groups] : SubgroupsOf(*cohort_, predictions.rows)) {
    TextTable table{{Title(name), "Photos", "MAE" + unit_, "Baseline's MAE", "Bias" + unit_,
                     "Within the interval"}};
    for (const auto& [label, positions] : groups) {
      const Scores scores = Score(*cohort_, Pick(predictions, positions));
      table.push_back({label, std::to_string(scores.photos), Fixed(scores.model.mae, 3),
                       Fixed(scores.baseline.mae, 3), Fixed(scores.model.bias, 3),
                       Percent(scores.coverage)});
      json_["subgroups"][name][label] = ScoresJson(scores);
    }
    page_.AddTable(table);
  }
}

void FundusReport::AddCurve(const Plot& curve, const std::string& method) {
  page_.AddHeading("Training");
  page_.AddParagraph(method);
  page_.AddPlot(curve);
  for (const Series& series : curve.series) json_["curves"][series.name] = series.points;
}

void FundusReport::AddHeatmaps(const FundusModel& model, const Predictions& predictions,
                               const ShowProgress& progress) {
  if (!model.engine->traits().has_gradients) return;
  const std::vector<double> measured = cohort_->Targets(predictions.rows);
  Indices order = Where(measured.size(), [](std::size_t) { return true; });
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return std::abs(predictions.estimates[i] - measured[i]); });
  const std::size_t shown = std::min<std::size_t>(3, order.size() / 2);
  page_.AddHeading("Heatmaps");
  // The colours are in millimetres, so another target is shown in its own SDs.
  const double unit = unit_.empty() ? std::max(StandardDeviation(measured), 1e-9) : 1;
  page_.AddParagraph(std::format(
      "Integrated gradients from the blurred photo: brighter regions moved the estimate more, in "
      "either direction. Each caption gives the estimate, then the measured value.{}",
      unit_.empty() ? " Read the legend's mm as standard deviations of the target." : ""));
  const int size = model.card.input.size;
  std::map<std::string, std::vector<RegionShares>> shares;
  for (std::size_t n = 0; n < 2 * shown; ++n) {
    const std::size_t i = n < shown ? order[n] : order[order.size() - 1 - (n - shown)];
    const CohortEye& eye = cohort_->eyes[predictions.rows[i]];
    std::vector<float> map =
        IntegratedGradients(
            model, {.rgb = eye.rgb, .covariates = model.card.covariates.Encode(eye.patient)},
            {.baseline = Baseline::kBlurred}, [] {})
            .pixels;
    for (float& value : map) value /= static_cast<float>(unit);
    page_.AddPicture(std::format("{}, row {}: {:.1f} for {:.1f}", n < shown ? "Best" : "Worst",
                                 eye.row, predictions.estimates[i], measured[i]),
                     CropOverlayPng(eye.rgb, map, size));
    if (eye.anatomy) {
      shares[n < shown ? "best" : "worst"].push_back(
          ShareByRegion(Heat(map, size), size, eye.crop, *eye.anatomy));
      shares["area"].push_back(
          ShareByRegion(std::vector<float>(map.size(), 1), size, eye.crop, *eye.anatomy));
    }
    progress(static_cast<double>(n + 1) / static_cast<double>(2 * shown), "of the heatmaps");
  }
  if (shares.empty()) return;
  TextTable table{{"Share of", "Disc and its surroundings", "Macula", "The rest"}};
  for (const auto& [key, name] : {std::pair("best", "The heat in the best estimates"),
                                  std::pair("worst", "The heat in the worst estimates"),
                                  std::pair("area", "The pictures' area")})
    table.push_back(RegionCells(name, shares[key], json_["heat_by_region"][key]));
  page_.AddTable(table);
}

StudyOutput FundusReport::Finish(const Predictions& predictions,
                                 const std::vector<std::string>& parts) const {
  std::vector<std::vector<std::string>> cells(cohort_->eyes.size());
  for (std::size_t i = 0; i < predictions.rows.size(); ++i) {
    const Range& interval = predictions.intervals[i];
    for (const double value :
         {predictions.estimates[i], interval.low, interval.high, predictions.baseline[i]})
      cells[predictions.rows[i]].push_back(std::isfinite(value) ? Fixed(value, 4) : "");
  }
  std::string csv =
      CsvLine({"row", "part", "measured", "estimate", "interval_low", "interval_high", "baseline"});
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i].resize(4);
    cells[i].insert(cells[i].begin(),
                    {std::to_string(cohort_->eyes[i].row), parts.empty() ? "test" : parts[i],
                     std::format("{}", *cohort_->eyes[i].target)});
    csv += CsvLine(cells[i]);
  }
  return {.html = page_.Html(), .json = json_.dump(2) + '\n', .csv = csv, .summary = summary_};
}

}  // namespace oculax
