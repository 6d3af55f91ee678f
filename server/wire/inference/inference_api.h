#pragma once

// The Open Inference Protocol, from message to message. gRPC and HTTP both answer through these.

#include "inference/inference.pb.h"
#include "server/wire/api.h"

namespace oculax {

// These answer at once, or throw.
void Describe(const ModelRegistry& models, const inference::ServerMetadataRequest& request,
              inference::ServerMetadataResponse& reply);
void Describe(const ModelRegistry& models, const inference::ModelReadyRequest& request,
              inference::ModelReadyResponse& reply);
void Describe(const ModelRegistry& models, const inference::ModelMetadataRequest& request,
              inference::ModelMetadataResponse& reply);
void Describe(const ModelRegistry& models, const inference::ModelConfigRequest& request,
              inference::ModelConfigResponse& reply);

// Each photo is a call of Fundus.Predict, and is moved out of `request`. A request that cannot be
// read is thrown back.
void Answer(ModelRegistry& models, inference::ModelInferRequest& request, const Call& call,
            inference::ModelInferResponse& reply, const Replied& done);

}  // namespace oculax
