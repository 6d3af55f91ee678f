#pragma once

// A fundus model as the Open Inference Protocol sees it.

#include <array>
#include <vector>

#include "oculax/v1/fundus.pb.h"
#include "server/wire/inference/tensors.h"
#include "service/runtime/model_registry.h"

namespace oculax {

constexpr const char* kInferenceVersion = "1";  // Each name has one model.

struct InputTensor {
  const char* name;
  const char* datatype;
};
constexpr auto kInputTensors = std::to_array<InputTensor>(
    {{"photo", kBytesType}, {"age_years", kFloatType}, {"sex", kBytesType}});

void RequireKnownInput(const inference::InferTensor& input);

// It has one of the two readers.
struct OutputTensor {
  const char* datatype() const { return number != nullptr ? kFloatType : kBytesType; }

  const char* name;
  double (v1::Estimate::*number)() const = nullptr;
  std::string (*text)(const v1::Estimate&) = nullptr;
};
std::vector<OutputTensor> OutputTensorsOf(const Card& card);

// Throws kNotFound.
std::shared_ptr<FundusService> ServiceNamed(const ModelRegistry& models, std::string_view name,
                                            std::string_view version);

}  // namespace oculax
