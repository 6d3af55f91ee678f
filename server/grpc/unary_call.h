#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "core/log.h"
#include "server/grpc/wire.h"

namespace oculax {

// One unary RPC. gRPC owns it once it is returned from a handler.
class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  UnaryCall(grpc::CallbackServerContext* context, const char* method)
      : context_(context), method_(method) {}

  Call call() const {
    return {.deadline = context_->deadline(), .cancellation = cancellation_.get_token()};
  }

  // Ends the RPC, with `error` unless that is null.
  void End(const Error* error) {
    const std::chrono::duration<double, std::milli> taken =
        std::chrono::steady_clock::now() - start_;
    const std::string_view outcome = error != nullptr ? CodeName(error->code()) : "OK";
    const grpc::Status status = error != nullptr ? ToStatus(*error) : grpc::Status::OK;
    if (status.error_code() == grpc::INTERNAL) LogWarning("{} failed: {}", method_, outcome);
    LogDebug("{} {} {:.1f} ms", method_, outcome, taken.count());
    if (error != nullptr) context_->AddTrailingMetadata(kReasonMetadataKey, std::string(outcome));
    Finish(status);
  }

 private:
  void OnCancel() override { cancellation_.request_stop(); }
  void OnDone() override { delete this; }

  grpc::CallbackServerContext* context_;
  const char* method_;
  std::stop_source cancellation_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace oculax
