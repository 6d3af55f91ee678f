#include "cli/connection.h"

#include "core/log.h"

namespace oculax {

Connection::Connection(const std::string& address, const FundusModelOptions& model) {
  SetLogLevel(LogLevel::kWarning);  // Each answer names its model and device.
  if (address.empty()) fundus_ = std::make_unique<FundusService>(model.Load(), QueueLimits{});
  Open(address);
}

Connection::Connection(const std::string& address, const MyopiaModelFiles& models) {
  if (address.empty()) myopia_ = std::make_unique<MyopiaService>(models);
  Open(address);
}

void Connection::Open(const std::string& address) {
  if (address.empty())
    server_ = std::make_unique<GrpcServer>(
        Services{.fundus = fundus_.get(), .myopia = myopia_.get()}, "");
  channel_ = server_ ? server_->InProcessChannel() : Connect(address);
}

}  // namespace oculax
