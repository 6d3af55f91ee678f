#pragma once

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>

#include <memory>
#include <stop_token>

#include "server/gatekeeper.h"
#include "service/runtime/model_registry.h"

namespace oculax {

// Empty if it is absent.
std::string_view MetadataOf(const grpc::CallbackServerContext& context, const char* key);

struct Backend {
  // Fills `call` from the context, and tells the client its request id. Throws for a stranger.
  void Admit(grpc::CallbackServerContext& context, std::string_view method, Call& call) const;

  ModelRegistry* models;
  const Gatekeeper* gate;
};

// `draining` asks open streams to answer what they have read, and end.
std::unique_ptr<grpc::Service> MakeFundusRpc(const Backend& backend, std::stop_token draining);
std::unique_ptr<grpc::Service> MakeInferenceRpc(const Backend& backend, std::stop_token draining);
std::unique_ptr<grpc::Service> MakeMyopiaRpc(const Backend& backend);
std::unique_ptr<grpc::Service> MakeModelsRpc(const Backend& backend);

}  // namespace oculax
