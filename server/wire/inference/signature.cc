#include "server/wire/inference/signature.h"

#include "core/text.h"

namespace oculax {
namespace {

std::string Warnings(const v1::Estimate& estimate) {
  std::string text;
  for (const std::string& warning : estimate.warnings())
    text.append(text.empty() ? "" : " ").append(warning);
  return text;
}

std::string Refusal(const v1::Estimate& estimate) {
  if (!estimate.has_refusal()) return "";
  return std::format("{}: {}", v1::Refusal::Reason_Name(estimate.refusal().reason()),
                     estimate.refusal().message());
}

}  // namespace

void RequireKnownInput(const inference::InferTensor& input) {
  const auto* known = std::ranges::find(kInputTensors, input.name(), &InputTensor::name);
  if (known != kInputTensors.end() && input.datatype() == known->datatype) return;
  throw Error(Code::kInvalidInput,
              "The inputs are photo and sex as BYTES, and age_years as FP32; not {} as {}.",
              Quoted(input.name()), Quoted(input.datatype()));
}

std::vector<OutputTensor> OutputTensorsOf(const Card& card) {
  std::vector<OutputTensor> outputs{{"axial_length_mm", &v1::Estimate::axial_length_mm},
                                    {"interval_low_mm", &v1::Estimate::interval_low_mm},
                                    {"interval_high_mm", &v1::Estimate::interval_high_mm},
                                    {"long_eye_probability", &v1::Estimate::long_eye_probability}};
  if (card.age_sex_mm || !card.IsForeign())
    outputs.push_back({"age_sex_length_mm", &v1::Estimate::age_sex_length_mm});
  outputs.insert(outputs.end(),
                 {{.name = "warnings", .text = Warnings}, {.name = "refusal", .text = Refusal}});
  return outputs;
}

std::shared_ptr<FundusService> ServiceNamed(const ModelRegistry& models, std::string_view name,
                                            std::string_view version) {
  if (!version.empty() && version != kInferenceVersion)
    throw Error(Code::kNotFound, "A model's only version is {}.", kInferenceVersion);
  try {
    return models.Fundus(name);
  } catch (const Error& error) {
    throw Error(Code::kNotFound, "{}", error.what());
  }
}

}  // namespace oculax
