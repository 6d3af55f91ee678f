#include "models/shortcuts.h"

#include <cmath>

#include "core/error.h"
#include "core/json.h"
#include "core/statistics.h"
#include "models/screen/learned_screen.h"

namespace oculax {
namespace {

// Together these add under 1% to the paper's error.
constexpr EstimateShift kLimits{.photos = 20, .mean_mm = 0.07, .p99_mm = 0.35, .bias_mm = 0.02};

EstimateShift Summarise(std::vector<double> shifts) {
  if (shifts.empty()) return {};
  const double bias = Mean(shifts);
  for (double& shift : shifts) shift = std::isfinite(shift) ? std::abs(shift) : 99;
  return {.photos = shifts.size(),
          .mean_mm = Rounded(Mean(shifts), 4),
          .p99_mm = Rounded(Quantile(shifts, 0.99), 4),
          .bias_mm = std::isfinite(bias) ? Rounded(bias, 4) : 99};
}

}  // namespace

FundusModel OnCpuEngine(const Regressor& regressor, Precision precision) {
  if (!CpuEngineRunsHere())
    throw Error(Code::kFailed, "Measuring reduced precision needs a processor with AVX2.");
  const auto& [card, weights] = regressor;
  return {
      .card = card, .head = Head(card, weights), .engine = MakeCpuEngine(card, weights, precision)};
}

std::vector<Probe> ProbesOf(const FundusModel& exact,
                            const std::vector<std::filesystem::path>& photos) {
  InputSpec whole = exact.card.input;
  InputSpec reduced = whole;
  whole.reduced_decoding = false;
  reduced.reduced_decoding = true;
  const std::vector<float> covariates = exact.card.covariates.Neutral();
  std::vector<Probe> probes(photos.size());
  ParallelFor(photos.size(), [&](std::size_t i) {
    try {
      const std::string bytes = ReadFile(photos[i], kMaxPhotoBytes);
      probes[i] = {{PreparePhoto(bytes, whole, BuiltInScreen()).rgb, covariates},
                   {PrepareUnscreened(bytes, reduced).rgb, covariates}};
    } catch (const Error& error) {
      if (!IsRefusal(error.code())) throw;
    }
  });
  std::erase_if(probes, [](const Probe& probe) { return probe.reduced.rgb.empty(); });
  for (Probe& probe : probes) {
    const std::vector<float> features = exact.Features({&probe.whole})[0];
    probe.exact_mm = exact.head.Estimate(features, covariates).axial_length_mm;
    probe.exact_score = exact.head.Score(features, std::vector<float>(covariates.size()));
  }
  return probes;
}

ShortcutMeasurement MeasureShifts(const FundusModel& fast, std::span<const Probe> probes) {
  std::vector<double> all;
  std::vector<double> large;
  for (const Probe& probe : probes) {
    all.push_back(fast.Estimate({&probe.reduced})[0].axial_length_mm - probe.exact_mm);
    if (probe.IsLarge()) large.push_back(all.back());
  }
  return {.all_photos = Summarise(all), .large_jpegs = Summarise(large)};
}

bool IsSmall(const EstimateShift& shift) {
  return shift.photos >= kLimits.photos && shift.mean_mm <= kLimits.mean_mm &&
         shift.p99_mm <= kLimits.p99_mm && std::abs(shift.bias_mm) < kLimits.bias_mm;
}

bool AllowsReducedPrecision(const Card& card) {
  return card.shortcuts && IsSmall(card.shortcuts->all_photos);
}

bool AllowsReducedDecoding(const Card& card) {
  return AllowsReducedPrecision(card) && IsSmall(card.shortcuts->large_jpegs);
}

}  // namespace oculax
