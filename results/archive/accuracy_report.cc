#include "results/archive/accuracy_report.h"

#include <nlohmann/json.hpp>

#include "results/archive/cohort_tables.h"
#include "results/html/report.h"

namespace oculax {
namespace {

using Groups = std::map<std::string, Accuracy>;

double RefusalRate(const Accuracy& accuracy) {
  return static_cast<double>(accuracy.refused) / static_cast<double>(accuracy.photos);
}

TextTable TableOf(const char* heading, const Groups& groups) {
  TextTable table{{heading, "Photos", "Refused %", "Pairs", "Patients", "Mean error mm", "Bias mm",
                   "In interval %"}};
  for (const auto& [label, one] : groups) {
    table.push_back({label, std::to_string(one.photos), Fixed(100 * RefusalRate(one), 1),
                     std::to_string(one.pairs), std::to_string(one.patients),
                     Fixed(one.mean_error_mm, 2), Fixed(one.bias_mm, 2),
                     Fixed(100 * one.coverage, 1)});
  }
  return table;
}

Json JsonOf(const Accuracy& one) {
  return {{"photos", one.photos},
          {"refused", one.refused},
          {"pairs", one.pairs},
          {"patients", one.patients},
          {"mean_error_mm", Rounded(one.mean_error_mm, 4)},
          {"bias_mm", Rounded(one.bias_mm, 4)},
          {"coverage", Rounded(one.coverage, 4)}};
}

Plot OverTime(const Groups& months) {
  Plot plot{.title = "Error by month",
            .x_label = "Year",
            .y_label = "mm",
            .series = {{"Mean error", Series::kLineAndDots}, {"Bias", Series::kLineAndDots}}};
  for (const auto& [month, accuracy] : months) {
    if (accuracy.pairs == 0) continue;
    const double year = std::stod(month.substr(0, 4)) + ((std::stod(month.substr(5)) - 0.5) / 12);
    plot.series[0].points.emplace_back(year, accuracy.mean_error_mm);
    plot.series[1].points.emplace_back(year, accuracy.bias_mm);
  }
  return plot;
}

}  // namespace

std::vector<TextTable> AccuracyTables(const ModelAccuracy& model) {
  TextTable unpaired{{"Estimates that are not counted", "Photos"}};
  if (model.fitted > 0)
    unpaired.push_back({"the model was fitted on the patient", std::to_string(model.fitted)});
  for (const auto& [name, count] : model.unpaired)
    unpaired.push_back({std::string(Explain(kExclusions.Parse(name))), std::to_string(count)});
  TextTable eyes{{"Patient whose photo and biometer disagree", "Eye", "Month", "Estimate mm",
                  "Interval mm", "Measured mm"}};
  for (const Disagreement& eye : model.disagreements) {
    eyes.push_back({eye.id, EyeCode(eye.eye), eye.month, Fixed(eye.estimate_mm, 2),
                    std::format("{:.2f} to {:.2f}", eye.interval_mm.low, eye.interval_mm.high),
                    Fixed(eye.measured_mm, 2)});
  }
  std::vector<TextTable> tables{TableOf("Model", {{model.model, model.all}}),
                                TableOf("Month", model.by_month),
                                TableOf("Camera", model.by_camera), unpaired, eyes};
  std::erase_if(tables, [](const TextTable& table) { return table.size() == 1; });
  return tables;
}

Json AccuracyJson(const ModelAccuracy& model) {
  Json json{{"model", model.model},          {"all", JsonOf(model.all)},
            {"by_month", Json::object()},    {"by_camera", Json::object()},
            {"fitted_photos", model.fitted}, {"unpaired", model.unpaired},
            {"disagreements", Json::array()}};
  for (const auto& [month, accuracy] : model.by_month) json["by_month"][month] = JsonOf(accuracy);
  for (const auto& [camera, accuracy] : model.by_camera)
    json["by_camera"][camera] = JsonOf(accuracy);
  for (const Disagreement& eye : model.disagreements) {
    json["disagreements"].push_back({{"patient", eye.id},
                                     {"eye", EyeCode(eye.eye)},
                                     {"month", eye.month},
                                     {"estimate_mm", Rounded(eye.estimate_mm, 3)},
                                     {"interval_low_mm", Rounded(eye.interval_mm.low, 3)},
                                     {"interval_high_mm", Rounded(eye.interval_mm.high, 3)},
                                     {"measured_mm", eye.measured_mm}});
  }
  return json;
}

std::string AccuracyPage(const std::vector<ModelAccuracy>& models) {
  Report report("Accuracy in use",
                "Estimates against the biometer's lengths of the same eyes. Eyes that get measured "
                "may differ from "
                "those that do not.");
  report.AddParagraph(
      "A length outside the interval may mean a structural abnormality, such as a staphyloma, or a "
      "wrong "
      "measurement. It also happens in one of twenty ordinary eyes.");
  for (const ModelAccuracy& model : models) {
    report.AddHeading(model.model);
    if (model.all.pairs > 0) report.AddPlot(OverTime(model.by_month));
    for (const TextTable& table : AccuracyTables(model)) report.AddTable(table);
  }
  return report.Html();
}

}  // namespace oculax
