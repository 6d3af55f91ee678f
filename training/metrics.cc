#include "training/metrics.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "core/statistics.h"

namespace oculax {

Scored Pick(const Scored& all, const Indices& rows) {
  return {.scores = Pick(all.scores, rows),
          .labels = Pick(all.labels, rows),
          .weights = all.weights.empty() ? all.weights : Pick(all.weights, rows)};
}

std::vector<RocPoint> RocCurve(const Scored& scored) {
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(scored.scores.size());
  for (const double score : scored.scores) order.emplace_back(score, order.size());
  std::ranges::sort(order, std::greater{});
  std::vector<RocPoint> curve{{.threshold = INFINITY}};
  for (const auto& [score, i] : order) {
    if (score != curve.back().threshold) curve.push_back(curve.back());
    curve.back().threshold = score;
    (scored.labels[i] > 0 ? curve.back().sensitivity : curve.back().false_positive_rate) +=
        scored.Weight(i);
  }
  const RocPoint totals = curve.back();
  for (RocPoint& point : curve) {
    point.sensitivity /= totals.sensitivity;
    point.false_positive_rate /= totals.false_positive_rate;
  }
  return curve;
}

double Auc(const Scored& scored) {
  const std::vector<RocPoint> curve = RocCurve(scored);
  double area = curve.size() > 1 ? 0 : NAN;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    area += (curve[i].false_positive_rate - curve[i - 1].false_positive_rate) *
            (curve[i].sensitivity + curve[i - 1].sensitivity) / 2;
  }
  return area;
}

RegressionMetrics ScoreRegression(std::span<const double> predicted,
                                  std::span<const double> measured) {
  const auto count = static_cast<double>(measured.size());
  RegressionMetrics metrics{.r = Correlation(predicted, measured)};
  for (std::size_t i = 0; i < measured.size(); ++i) {
    const double error = predicted[i] - measured[i];
    metrics.bias += error / count;
    metrics.mae += std::abs(error) / count;
    metrics.mse += error * error / count;
  }
  metrics.rmse = std::sqrt(metrics.mse);
  metrics.r2 = 1 - (metrics.mse * count / (std::pow(StandardDeviation(measured), 2) * (count - 1)));
  return metrics;
}

Json RegressionMetrics::ToJson() const {
  return {{"r2", Rounded(r2, 4)},   {"r", Rounded(r, 4)},     {"rmse", Rounded(rmse, 4)},
          {"mae", Rounded(mae, 4)}, {"mse", Rounded(mse, 4)}, {"bias", Rounded(bias, 4)}};
}

Range BootstrapInterval(std::span<const int> groups,
                        const std::function<double(const Indices&)>& statistic,
                        std::uint64_t seed) {
  constexpr int kResamples = 1000;
  std::map<int, Indices> by_group;
  for (std::size_t i = 0; i < groups.size(); ++i) by_group[groups[i]].push_back(i);
  std::vector<const Indices*> members;
  members.reserve(by_group.size());
  for (const auto& [group, rows] : by_group) members.push_back(&rows);
  std::mt19937_64 random(seed);
  std::vector<double> values;
  for (int resample = 0; resample < kResamples; ++resample) {
    Indices rows;
    for (std::size_t draw = 0; draw < members.size(); ++draw) {
      const Indices& drawn = *members[random() % members.size()];
      rows.insert(rows.end(), drawn.begin(), drawn.end());
    }
    if (const double value = statistic(rows); !std::isnan(value)) values.push_back(value);
  }
  return {.low = Quantile(values, 0.025), .high = Quantile(values, 0.975)};
}

}  // namespace oculax
