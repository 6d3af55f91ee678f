#include "models/compression.h"

#include "core/json.h"
#include "core/log.h"
#include "core/statistics.h"
#include "models/attribution/heat.h"
#include "models/attribution/integrated_gradients.h"
#include "models/engines/torchscript/torch_engines.h"
#include "models/network/head_weights.h"

namespace oculax {
namespace {

constexpr double kLeastHeatmapCorrelation = 0.95;
constexpr std::size_t kFewestPhotos = 60;
constexpr std::size_t kMostFitted = 300;
constexpr std::size_t kLargeJpegsToMeasure = 24;
constexpr std::size_t kHeatmaps = 6;
// Below this, decoding the photo takes longer than the network.
constexpr double kLeastProducts = 1e9;
constexpr std::array kTimeShares{0.8, 0.65, 0.55, 0.47, 0.4, 0.33};

// The narrowest network that just passes is often only lucky, so the choice leaves a margin.
bool HasMargin(const Compression& measured) {
  EstimateShift shift = measured.shifts.all_photos;
  shift.mean_mm *= 1.5;
  shift.p99_mm *= 1.5;
  return IsSmall(shift) && measured.heatmap_correlation >= kLeastHeatmapCorrelation + 0.01;
}

std::vector<double> HeatOf(const FundusModel& model, const ModelInput& input) {
  const std::vector<float> heat =
      Heat(IntegratedGradients(model, input, {.steps = 16}, [] {}).pixels, model.card.input.size);
  return {heat.begin(), heat.end()};
}

// Compares compressed networks with the full one, on photos that are set aside.
class Judge {
 public:
  Judge(const Regressor& full, std::span<const Probe> probes) : full_(&full), probes_(probes) {}

  std::optional<Compressed> Verdict(std::string safetensors) {
    const Regressor narrow = CompressedRegressor(full_->card, safetensors);
    const FundusModel model = OnCpuEngine(narrow, Precision::kReduced);
    const auto products = [](const Card& card) {
      return WorkOf(card.graph, card.input.size).products;
    };
    Card card = full_->card;
    Compression& measured = card.compression.emplace(
        Compression{.shifts = MeasureShifts(model, probes_),
                    .work_share = Rounded(products(narrow.card) / products(card), 3),
                    .heatmap_correlation = 1});
    if (AllowsCompression(card) && HasMargin(measured))
      measured.heatmap_correlation = HeatmapCorrelation(model);
    const EstimateShift& shift = measured.shifts.all_photos;
    const bool passes = AllowsCompression(card) && HasMargin(measured);
    LogInfo(
        "With {:.0f}% of the products, the estimate moves {} mm on average and {} at the 99th "
        "percentile: {}.",
        100 * measured.work_share, shift.mean_mm, shift.p99_mm,
        passes ? "it passes" : "it fails a limit");
    if (!passes) return std::nullopt;
    return Compressed{std::move(safetensors), measured};
  }

 private:
  double HeatmapCorrelation(const FundusModel& model) {
    const auto input = [&](std::size_t i) { return probes_[i * probes_.size() / kHeatmaps].whole; };
    if (exact_heat_.empty()) {
      const FundusModel exact = OnCpuEngine(*full_, Precision::kFull);
      for (std::size_t i = 0; i < kHeatmaps; ++i) exact_heat_.push_back(HeatOf(exact, input(i)));
    }
    double sum = 0;
    for (std::size_t i = 0; i < kHeatmaps; ++i)
      sum += Correlation(HeatOf(model, input(i)), exact_heat_[i]);
    return std::isfinite(sum) ? Rounded(sum / kHeatmaps, 3) : 0;
  }

  const Regressor* full_;
  std::span<const Probe> probes_;
  std::vector<std::vector<double>> exact_heat_;
};

// Dropping channels draws the score toward its mean, which a straight line undoes.
void Straighten(Regressor& narrow, std::span<const Probe> probes,
                const std::vector<double>& exact_scores) {
  const FundusModel model = OnCpuEngine(narrow, Precision::kReduced);
  const std::vector<float> no_covariates(narrow.card.covariates.order.size());
  std::vector<double> scores;
  for (const Probe& probe : probes)
    scores.push_back(model.head.Score(model.Features({&probe.reduced})[0], no_covariates));
  const double slope = Correlation(scores, exact_scores) * StandardDeviation(exact_scores) /
                       StandardDeviation(scores);
  if (!std::isfinite(slope)) return;
  for (float& weight :
       std::span(narrow.weights.at(kHeadWeight).values).first(model.head.feature_count()))
    weight *= static_cast<float>(slope);
  float& bias = narrow.weights.at(kHeadBias).values[0];
  bias = static_cast<float>((slope * (bias - Mean(scores))) + Mean(exact_scores));
}

// Moves the photos to measure on to the front, and returns how many they are. Reduced decoding can
// be measured only on large JPEGs, so the first of those are among them.
std::size_t SetAside(std::vector<Probe>& probes) {
  std::vector<Probe> aside;
  std::vector<Probe> rest;
  for (std::size_t large = 0, others = 0; Probe& probe : probes) {
    const bool measures = (probe.IsLarge() && ++large <= kLargeJpegsToMeasure) || others++ % 3 == 0;
    (measures ? aside : rest).push_back(std::move(probe));
  }
  const std::size_t count = aside.size();
  probes = std::move(aside);
  std::ranges::move(rest, std::back_inserter(probes));
  return count;
}

}  // namespace

std::optional<Compressed> Compress(const Regressor& full, std::vector<Probe> probes,
                                   const std::string& earlier) {
  if (!AllowsReducedPrecision(full.card) ||
      WorkOf(full.card.graph, full.card.input.size).products < kLeastProducts)
    return std::nullopt;
  if (!earlier.empty()) {
    if (auto kept = Judge(full, probes).Verdict(earlier)) return kept;
  }
  if (probes.size() < kFewestPhotos) return std::nullopt;
  const std::size_t aside = SetAside(probes);
  Judge judge(full, std::span(probes).first(aside));
  const auto fitted =
      std::span(probes).subspan(aside, std::min(probes.size() - aside, kMostFitted));
  LogInfo("Compressing the network on {} photos, to be measured on {} others.", fitted.size(),
          aside);
  std::vector<Rgb> photos;
  std::vector<double> exact_scores;
  for (const Probe& probe : fitted) {
    photos.emplace_back(probe.whole.rgb);
    exact_scores.push_back(probe.exact_score);
  }
  const std::unique_ptr<Pruner> pruner = Torch().make_pruner(full, photos);
  std::optional<Compressed> best;
  for (std::size_t passed = 0, failed = kTimeShares.size(); passed < failed;) {
    const std::size_t middle = (passed + failed) / 2;
    Regressor narrow = CompressedRegressor(
        full.card, ToSafetensors(pruner->Prune(kTimeShares.at(middle)), Storage::kInt8));
    Straighten(narrow, fitted, exact_scores);
    std::optional<Compressed> found = judge.Verdict(ToSafetensors(narrow.weights, Storage::kInt8));
    (found ? passed : failed) = found ? middle + 1 : middle;
    if (found) best = std::move(found);
  }
  return best;
}

bool AllowsCompression(const Card& card) {
  if (!card.compression || !AllowsReducedPrecision(card)) return false;
  const ShortcutMeasurement& shifts = card.compression->shifts;
  return IsSmall(shifts.all_photos) &&
         (IsSmall(shifts.large_jpegs) || !AllowsReducedDecoding(card)) &&
         card.compression->heatmap_correlation >= kLeastHeatmapCorrelation;
}

}  // namespace oculax
