#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string>

#include "cli/options.h"
#include "server/grpc/grpc_server.h"
#include "service/fundus_service.h"
#include "service/myopia_service.h"

namespace oculax {

// A channel to the server at `address` or, without one, to a server inside this process that
// opens no port. Commands then have one code path, and give the same output either way.
class Connection {
 public:
  Connection(const std::string& address, const FundusModelOptions& model);
  Connection(const std::string& address, const MyopiaModelFiles& models);

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

 private:
  void Open(const std::string& address);

  std::unique_ptr<FundusService> fundus_;
  std::unique_ptr<MyopiaService> myopia_;
  std::unique_ptr<GrpcServer> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace oculax
