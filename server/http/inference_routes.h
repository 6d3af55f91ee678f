#pragma once

#include "server/http/http_message.h"

namespace oculax {

// Of a path of the Open Inference Protocol, or null.
const Route* InferenceRoute(const HttpRequest& request);

}  // namespace oculax
