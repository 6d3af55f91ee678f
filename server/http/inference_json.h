#pragma once

// The Open Inference Protocol's HTTP bodies: JSON, which binary tensors may follow.

#include "inference/inference.pb.h"
#include "server/http/http_message.h"

namespace oculax {

// It has no model's name yet, and its inputs are in their `contents`.
inference::ModelInferRequest ReadInference(const HttpRequest& http);
HttpResponse WriteInference(const inference::ModelInferRequest& request,
                            const inference::ModelInferResponse& reply);

}  // namespace oculax
