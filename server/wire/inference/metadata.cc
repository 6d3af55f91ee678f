#include "core/version.h"
#include "server/wire/inference/inference_api.h"
#include "server/wire/inference/signature.h"

namespace oculax {
namespace {

constexpr const char* kPlatform = "oculax";
constexpr std::int64_t kAnyCount = -1;

void Configure(const inference::ModelMetadataResponse::TensorMetadata& tensor, auto& entry) {
  entry.set_name(tensor.name());
  entry.set_data_type(tensor.datatype() == kFloatType ? inference::TYPE_FP32
                                                      : inference::TYPE_STRING);
  *entry.mutable_dims() = tensor.shape();
}

void Fill(const ModelRegistry& models, const auto& request,
          inference::ModelMetadataResponse& reply) {
  const auto service = ServiceNamed(models, request.name(), request.version());
  const auto add = [](const char* name, const char* datatype, auto* tensor) {
    tensor->set_name(name);
    tensor->set_datatype(datatype);
    tensor->add_shape(kAnyCount);
  };
  reply.set_name(request.name());
  reply.add_versions(kInferenceVersion);
  reply.set_platform(kPlatform);
  for (const auto& [name, datatype] : kInputTensors) add(name, datatype, reply.add_inputs());
  for (const OutputTensor& output : OutputTensorsOf(service->card()))
    add(output.name, output.datatype(), reply.add_outputs());
}

}  // namespace

void Describe(const ModelRegistry& /*models*/, const inference::ServerMetadataRequest& /*request*/,
              inference::ServerMetadataResponse& reply) {
  reply.set_name(kPlatform);
  reply.set_version(OCULAX_VERSION);
  reply.add_extensions("binary_tensor_data");
  reply.add_extensions("model_configuration");
}

void Describe(const ModelRegistry& models, const inference::ModelReadyRequest& request,
              inference::ModelReadyResponse& reply) {
  const auto found =
      Attempt([&] { return ServiceNamed(models, request.name(), request.version()); });
  reply.set_ready(!std::holds_alternative<Error>(found) && models.monitor().CanAnswer());
}

void Describe(const ModelRegistry& models, const inference::ModelMetadataRequest& request,
              inference::ModelMetadataResponse& reply) {
  Fill(models, request, reply);
}

void Describe(const ModelRegistry& models, const inference::ModelConfigRequest& request,
              inference::ModelConfigResponse& reply) {
  inference::ModelMetadataResponse metadata;
  Fill(models, request, metadata);
  inference::ModelConfig& config = *reply.mutable_config();
  config.set_name(metadata.name());
  config.set_platform(metadata.platform());
  config.set_max_batch_size(0);
  for (const auto& tensor : metadata.inputs()) {
    inference::ModelConfig::Input& input = *config.add_input();
    Configure(tensor, input);
    input.set_optional(tensor.name() != "photo");  // A DICOM photo has the others in its tags.
  }
  for (const auto& tensor : metadata.outputs()) Configure(tensor, *config.add_output());
}

}  // namespace oculax
