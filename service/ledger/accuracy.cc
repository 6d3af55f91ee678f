#include "service/ledger/accuracy.h"

#include <cmath>

namespace oculax {
namespace {

using Row = Database::Row;

constexpr int kRecentMonths = 3;  // Whole ones, before the present one.
constexpr std::size_t kMostCameraLabels = 20;
constexpr std::size_t kLongestLabel = 64;

// Groups by ?3, which is "month", "camera" or neither. The most photographed come first.
std::vector<std::pair<std::string, Accuracy>> Grouped(Database& ledger, const std::string& model,
                                                      const std::string& since, const char* by) {
  std::vector<std::pair<std::string, Accuracy>> groups;
  ledger.Run(R"(
SELECT CASE ?3 WHEN 'month' THEN month WHEN 'camera' THEN camera ELSE 'all' END AS label,
       count(*), count(*) - count(estimate), count(measured),
       count(DISTINCT CASE WHEN measured NOTNULL THEN id || ' ' || issuer END),
       avg(abs(estimate - measured)), avg(estimate - measured), avg(measured BETWEEN low AND high)
FROM photos WHERE model = ?1 AND month >= ?2
  AND (id, issuer) NOT IN (SELECT id, issuer FROM photos WHERE model = ?1 AND fitted)
GROUP BY label ORDER BY 2 DESC)",
             {model, since, by}, [&](const Row& row) {
               const auto count = [&](int column) { return row.Get<std::size_t>(column); };
               const auto mean = [&](int column) { return row.Maybe(column).value_or(NAN); };
               groups.emplace_back(
                   row.Text(0).empty() ? "unknown" : row.Text(0),
                   Accuracy{count(1), count(2), count(3), count(4), mean(5), mean(6), mean(7)});
             });
  return groups;
}

ModelAccuracy AccuracyOf(Database& ledger, const std::string& model, std::size_t photos) {
  ModelAccuracy found{.model = model,
                      .all = {.mean_error_mm = NAN, .bias_mm = NAN, .coverage = NAN}};
  for (const auto& [label, all] : Grouped(ledger, model, "", "")) found.all = all;
  for (const auto& month : Grouped(ledger, model, "", "month")) found.by_month.insert(month);
  for (const auto& camera : Grouped(ledger, model, "", "camera")) found.by_camera.insert(camera);
  found.fitted = photos - found.all.photos;
  ledger.Run(R"(
SELECT exclusion, id, eye, month, estimate, low, high, measured FROM photos
WHERE model = ?1 AND estimate NOTNULL AND (measured ISNULL OR measured NOT BETWEEN low AND high)
  AND (id, issuer) NOT IN (SELECT id, issuer FROM photos WHERE model = ?1 AND fitted)
ORDER BY abs(estimate - measured) DESC)",
             {model}, [&](const Row& row) {
               if (!row.Maybe(7)) {
                 ++found.unpaired[row.Text(0)];
                 return;
               }
               found.disagreements.push_back({row.Text(1),
                                              row.Get<Eye>(2),
                                              row.Text(3),
                                              row.Get(4),
                                              {row.Get(5), row.Get(6)},
                                              row.Get(7)});
             });
  return found;
}

std::string FirstRecentMonth() {
  const std::chrono::year_month_day today(
      std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()));
  return IsoDate((today.year() / today.month() - std::chrono::months(kRecentMonths)) / 1)
      .substr(0, 7);
}

}  // namespace

std::string LedgerName(const ModelIdentity& model) {
  return std::format("{} ({})", model.name, model.sha256.substr(0, 12));
}

std::vector<ModelAccuracy> AccuracyOfEachModel(Database& ledger) {
  std::vector<ModelAccuracy> models;
  ledger.Run(
      "SELECT model, count(*) FROM photos WHERE model != '' GROUP BY model ORDER BY max(rowid) "
      "DESC",
      {}, [&](const Row& row) {
        models.push_back(AccuracyOf(ledger, row.Text(0), row.Get<std::size_t>(1)));
      });
  return models;
}

void PublishAccuracy(Ledger& ledger, const FundusService& model, Metrics& metrics) {
  std::vector<std::pair<Metrics::Labels, Accuracy>> groups;
  for (const auto& [window, since] :
       {std::pair<std::string, std::string>("all", ""), {"recent", FirstRecentMonth()}}) {
    for (const char* by : {"", "camera"}) {
      std::vector<std::pair<std::string, Accuracy>> found;
      ledger.With(
          [&](Database& rows) { found = Grouped(rows, LedgerName(model.identity()), since, by); });
      found.resize(std::min(found.size(), kMostCameraLabels));
      for (const auto& [camera, accuracy] : found)
        groups.push_back(
            {{{"window", window}, {"camera", camera.substr(0, kLongestLabel)}}, accuracy});
    }
  }
  const auto publish = [&](const std::string& name, const std::string& help, auto figure) {
    std::map<Metrics::Labels, double> values;
    for (const auto& [labels, accuracy] : groups) {
      const auto value = static_cast<double>(accuracy.*figure);
      if (!std::isnan(value)) values.emplace(labels, value);
    }
    metrics.Replace("oculax_ledger_" + name, help, values);
  };
  publish("photos", "Fundus photos that the model was given", &Accuracy::photos);
  publish("refused", "Of those, photos that got no estimate", &Accuracy::refused);
  publish("pairs", "Estimates that have a measured length", &Accuracy::pairs);
  publish("patients", "Patients with such a pair", &Accuracy::patients);
  publish("error_mm", "Mean absolute error", &Accuracy::mean_error_mm);
  publish("bias_mm", "Mean of the estimate less the measured length", &Accuracy::bias_mm);
  publish("coverage", "Share of measured lengths within the 95% interval", &Accuracy::coverage);
  std::map<Metrics::Labels, double> validated;
  if (const auto& validation = model.card().validation) validated[{}] = validation->mae;
  metrics.Replace("oculax_ledger_validated_error_mm", "Mean absolute error in the model's card",
                  validated);
}

}  // namespace oculax
