#include "models/attribution/integrated_gradients.h"

#include <algorithm>
#include <boost/math/special_functions/legendre.hpp>
#include <numeric>

#include "preprocessing/overlay.h"

namespace oculax {
namespace {

struct Node {
  float position;  // From 0 at the baseline to 1 at the input.
  float weight;
};

std::vector<Node> Nodes(IntegrationRule rule, int steps) {
  std::vector<Node> nodes;
  const auto add = [&](double position, double weight) {
    nodes.push_back(
        {.position = static_cast<float>(position), .weight = static_cast<float>(weight)});
  };
  if (rule == IntegrationRule::kMidpoint) {
    for (int i = 0; i < steps; ++i) add((i + 0.5) / steps, 1.0 / steps);
    return nodes;
  }
  for (const double root : boost::math::legendre_p_zeros<double>(steps)) {  // Those from 0 up.
    const double slope = boost::math::legendre_p_prime(steps, root);
    const double weight = 1 / ((1 - (root * root)) * slope * slope);
    add((1 + root) / 2, weight);
    if (root != 0) add((1 - root) / 2, weight);
  }
  return nodes;
}

ModelInput BaselineFor(const Card& card, const ModelInput& input, Baseline baseline) {
  return {.rgb = baseline == Baseline::kBlurred
                     ? Blurred(input.rgb, card.input.size)
                     : std::vector<std::uint8_t>(input.rgb.size(),
                                                 baseline == Baseline::kGrey ? 128 : 0),
          .covariates = card.covariates.Neutral()};
}

// One kind of input, along the straight line from the baseline.
struct Path {
  Path(std::vector<float> from, std::vector<float> to)
      : start(std::move(from)), change(std::move(to)), mean_gradient(start.size()) {
    std::ranges::transform(change, start, change.begin(), std::minus{});
  }

  std::span<const float> PointsAt(std::span<const Node> nodes) {
    points.resize(nodes.size() * start.size());
    auto point = points.begin();
    for (const Node& node : nodes) {
      for (std::size_t i = 0; i < start.size(); ++i)
        *point++ = start[i] + (node.position * change[i]);
    }
    return points;
  }

  void Accumulate(std::span<const Node> nodes, const std::vector<float>& gradients) {
    if (gradients.empty()) return;
    auto gradient = gradients.begin();
    for (const Node& node : nodes) {
      for (float& mean : mean_gradient) mean += node.weight * *gradient++;
    }
  }

  float AttributionOf(std::size_t i) const { return mean_gradient[i] * change[i]; }

  std::vector<float> start;
  std::vector<float> change;
  std::vector<float> mean_gradient;
  std::vector<float> points;
};

std::vector<float> Scaled(const Card& card, const ModelInput& input) {
  std::vector<float> pixels(input.rgb.size());
  card.scaling.Apply(input.rgb, pixels);
  return pixels;
}

}  // namespace

Attribution IntegratedGradients(const FundusModel& model, const ModelInput& input,
                                const AttributionOptions& options,
                                const std::function<void()>& pause) {
  const ModelInput baseline = BaselineFor(model.card, input, options.baseline);
  Path pixels(Scaled(model.card, baseline), Scaled(model.card, input));
  Path covariates(baseline.covariates, input.covariates);
  const std::size_t width = input.covariates.size();

  const std::vector<Node> nodes = Nodes(options.rule, options.steps);
  for (std::span<const Node> left = nodes; !left.empty();) {
    pause();
    const auto chunk =
        left.first(std::min(left.size(), model.engine->traits().best_gradient_batch));
    left = left.subspan(chunk.size());
    const Batch batch{.count = chunk.size(),
                      .pixels = pixels.PointsAt(chunk),
                      .covariates = covariates.PointsAt(chunk)};
    std::vector<float> through_head(batch.covariates.size());
    const auto seed = [&](std::size_t i, std::span<const float> features,
                          std::span<float> by_feature) {
      model.head.Differentiate(features, batch.covariates.subspan(i * width, width), by_feature,
                               std::span(through_head).subspan(i * width, width));
    };
    const InputGradients gradients = model.engine->Gradients(batch, {.seed = seed, .pause = pause});
    pixels.Accumulate(chunk, gradients.pixels);
    covariates.Accumulate(chunk, gradients.covariates);
    covariates.Accumulate(chunk, through_head);
  }

  Attribution result{.pixels = std::vector<float>(input.rgb.size() / 3), .steps = options.steps};
  for (std::size_t i = 0; i < input.rgb.size(); ++i)
    result.pixels[i / 3] += pixels.AttributionOf(i);
  for (std::size_t i = 0; i < width; ++i) result.covariates.push_back(covariates.AttributionOf(i));
  const std::vector<LengthEstimate> ends = model.Estimate({&baseline, &input});
  result.baseline_length_mm = ends[0].axial_length_mm;
  result.completeness_error_mm =
      std::accumulate(result.pixels.begin(), result.pixels.end(), 0.0) +
      std::accumulate(result.covariates.begin(), result.covariates.end(), 0.0) -
      (ends[1].axial_length_mm - ends[0].axial_length_mm);
  return result;
}

}  // namespace oculax
