#include "models/onnx/head_nodes.h"

#include "models/network/head_weights.h"

namespace oculax {
namespace {

using Value = OnnxWriter::Value;

// A column for each of `lines`, whose coefficients are of the columns of `inputs`.
Value Lines(const std::string& name, const Value& inputs, const std::vector<LinearFit>& lines,
            OnnxWriter& writer) {
  Tensor weight{.shape = {std::ssize(lines), std::ssize(lines.front().coefficients)}};
  Tensor bias{.shape = {std::ssize(lines)}};
  for (const LinearFit& line : lines) {
    weight.values.insert(weight.values.end(), line.coefficients.begin(), line.coefficients.end());
    bias.values.push_back(static_cast<float>(line.intercept));
  }
  return writer.Node(
      "Gemm",
      {inputs, writer.Constant(name + ".weight", weight), writer.Constant(name + ".bias", bias)},
      {{"transB", 1}});
}

// Each grade's length times its chance. `inputs` are the score, then the covariates.
Value MixtureTerms(const MixtureHead& head, const Value& inputs, OnnxWriter& writer) {
  const auto with_score = [](double slope, LinearFit line) {
    line.coefficients.insert(line.coefficients.begin(), slope);
    return line;
  };
  std::vector means{with_score(0, head.ordinary_mm)};
  std::vector log_odds{
      LinearFit{.coefficients = std::vector<double>(means[0].coefficients.size())}};
  for (const Grade& grade : head.grades) {
    log_odds.push_back(with_score(grade.slope, grade.log_odds));
    means.push_back(with_score(0, grade.mean_mm));
  }
  const Value chances = writer.Node("Softmax", {Lines("head.log_odds", inputs, log_odds, writer)});
  return writer.Node("Mul", {chances, Lines("head.means", inputs, means, writer)});
}

}  // namespace

void WriteHead(const Card& card, const Weights& weights, Value features, OnnxWriter& writer) {
  const auto weight = [&](const char* name) { return writer.Constant(name, weights.at(name)); };
  const std::int64_t count = std::ssize(card.covariates.order);
  const Value covariates = count > 0 ? writer.Input("covariates", {count}) : "";
  const auto with_covariates = [&](const Value& columns) {
    return count > 0 ? writer.Node("Concat", {columns, covariates}, {{"axis", 1}}) : columns;
  };
  features = writer.Node("BatchNormalization",
                         {features, weight(kHeadNormScale), weight(kHeadNormShift),
                          weight(kHeadNormMean), weight(kHeadNormVariance)},
                         {{"epsilon", static_cast<float>(kBatchNormEpsilon)}});
  Value terms = writer.Node(
      "Gemm", {with_covariates(features), weight(kHeadWeight), weight(kHeadBias)}, {{"transB", 1}});
  if (card.mixture) terms = MixtureTerms(*card.mixture, with_covariates(terms), writer);
  const SiteCalibration site = card.calibration.value_or(SiteCalibration{});
  const std::size_t columns = 1 + (card.mixture ? card.mixture->grades.size() : 0);
  const LinearFit sum{.intercept = site.intercept_mm,
                      .coefficients = std::vector(columns, site.slope)};
  writer.Node("ReduceMean", {Lines("head.calibration", terms, {sum}, writer)},
              {{"axes", Shape{1}}, {"keepdims", 0}});
}

}  // namespace oculax
