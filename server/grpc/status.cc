#include "server/grpc/status.h"

namespace oculax {
namespace {

grpc::StatusCode StatusCodeOf(Code code) {
  switch (code) {
    case Code::kNotFound:
      return grpc::NOT_FOUND;
    case Code::kUnauthenticated:
      return grpc::UNAUTHENTICATED;
    case Code::kOverloaded:
      return grpc::RESOURCE_EXHAUSTED;
    case Code::kDeadlineExceeded:
      return grpc::DEADLINE_EXCEEDED;
    case Code::kCancelled:
      return grpc::CANCELLED;
    case Code::kUnavailable:
      return grpc::UNAVAILABLE;
    default:
      return IsRefusal(code) ? grpc::INVALID_ARGUMENT : grpc::INTERNAL;
  }
}

}  // namespace

grpc::Status ToStatus(const Error& error) {
  return {StatusCodeOf(error.code()), std::format("{}: {}", CodeName(error.code()), error.what())};
}

Error FromStatus(const grpc::Status& status) {
  const std::string message = status.error_message();
  const std::size_t colon = message.find(": ");
  const std::optional<Code> code = CodeNamed(message.substr(0, colon));
  if (code && colon != std::string::npos) return {*code, "{}", message.substr(colon + 2)};
  if (status.error_code() == grpc::UNAVAILABLE)
    return {Code::kUnavailable, "The server cannot be reached: {}", message};
  return {Code::kFailed, "The call failed with gRPC status {}: {}",
          static_cast<int>(status.error_code()), message};
}

}  // namespace oculax
