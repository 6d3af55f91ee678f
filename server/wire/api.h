#pragma once

// The API's methods, from message to message. gRPC and HTTP both answer through these.

#include "oculax/v1/fundus.pb.h"
#include "oculax/v1/models.pb.h"
#include "oculax/v1/myopia.pb.h"
#include "server/wire/common.h"
#include "service/runtime/model_registry.h"

namespace oculax {

enum class Delivery : std::uint8_t { kUnary, kStream };

void Encode(FundusAnswer answer, const Card& card, v1::Estimate& wire);

// Audits and refuses a photo whose request never reaches the service.
void RefuseUnread(ModelRegistry& models, std::string_view method, const Call& call,
                  const Error& cause, v1::Estimate& reply, const Replied& done);

// A refusal is both passed to `done` and put in the reply.
void Answer(ModelRegistry& models, const v1::PredictRequest& request, const Call& call,
            v1::Estimate& reply, const Replied& done, Delivery delivery = Delivery::kUnary);
void Answer(ModelRegistry& models, const v1::ExplainRequest& request, const Call& call,
            v1::Estimate& reply, const Replied& done);

void Answer(ModelRegistry& models, const v1::AssessChildRequest& request, const Call& call,
            v1::AssessChildResponse& reply, const Replied& done);
void Answer(ModelRegistry& models, const v1::AssessTableRequest& request, const Call& call,
            v1::AssessTableResponse& reply, const Replied& done);
void Answer(ModelRegistry& models, const v1::AssessRiskRequest& request, const Call& call,
            v1::AssessRiskResponse& reply, const Replied& done);
void Answer(ModelRegistry& models, const v1::EstimateElongationRequest& request, const Call& call,
            v1::EstimateElongationResponse& reply, const Replied& done);

void Answer(ModelRegistry& models, const v1::ListModelsRequest& request, const Call& call,
            v1::ListModelsResponse& reply, const Replied& done);

}  // namespace oculax
