#pragma once

#include "oculax/v1/fundus.pb.h"
#include "service/fundus_service.h"

namespace oculax {

enum class Delivery : std::uint8_t { kUnary, kStream };

// Asks the service, fills `reply` with its answer or refusal, and calls `done` with the error or
// null. `request`, a PredictRequest or an ExplainRequest, and `reply` must stay alive until then.
template <typename Request>
void Answer(FundusService& service, const Request& request, Delivery delivery, const Call& call,
            v1::Estimate& reply, const std::function<void(const Error*)>& done);

}  // namespace oculax
