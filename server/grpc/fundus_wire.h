#pragma once

#include "oculax/v1/fundus.pb.h"
#include "service/fundus_service.h"

namespace oculax {

// Asks the service, fills `reply` with its answer or refusal, and calls `done` with the error or
// null. `request` and `reply` must stay alive until then.
void Answer(FundusService& service, const v1::PredictRequest& request, const Call& call,
            v1::Estimate& reply, const std::function<void(const Error*)>& done);
void Answer(FundusService& service, const v1::ExplainRequest& request, const Call& call,
            v1::Estimate& reply, const std::function<void(const Error*)>& done);

}  // namespace oculax
