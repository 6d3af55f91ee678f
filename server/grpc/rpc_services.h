#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/grpc/grpc_server.h"

namespace oculax {

// `draining` asks open streams to answer what they have read, and end.
std::unique_ptr<grpc::Service> MakeFundusRpc(FundusService& service, std::stop_token draining);
std::unique_ptr<grpc::Service> MakeMyopiaRpc(MyopiaService& service);
std::unique_ptr<grpc::Service> MakeModelsRpc(const Services& services);

}  // namespace oculax
