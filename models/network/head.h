#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/network/length_distribution.h"
#include "models/network/weights.h"

namespace oculax {

// From an engine's features and the covariates to a length. It stays outside the engines and in
// double precision, because bfloat16 has steps of 0.125 mm at 24 mm.
class Head {
 public:
  // A foreign module has no `weights`: its one "feature" is the length.
  Head(const Card& card, const Weights& weights);

  std::size_t feature_count() const { return per_feature_.size(); }
  // With the batch norm folded in.
  const std::vector<double>& per_feature() const { return per_feature_; }
  const std::optional<LinearFit>& age_sex_mm() const { return age_sex_mm_; }

  // The linear output, before any mixture.
  double Score(std::span<const float> features, std::span<const float> covariates) const;
  LengthEstimate Estimate(std::span<const float> features, std::span<const float> covariates) const;

  // Writes the length's derivative by each feature and each covariate.
  void Differentiate(std::span<const float> features, std::span<const float> covariates,
                     std::span<float> by_feature, std::span<float> by_covariate) const;

 private:
  std::vector<double> per_feature_{1};
  std::vector<double> per_covariate_;
  double bias_ = 0;
  std::optional<LinearFit> age_sex_mm_;
  std::optional<MixtureHead> mixture_;
  ResidualQuantiles residuals_;
  std::optional<SiteCalibration> calibration_;
};

}  // namespace oculax
