#include "server/http/http_message.h"

#include <nlohmann/json.hpp>

namespace oculax {
namespace {

int StatusOf(Code code) {
  switch (code) {
    case Code::kTooLarge:
      return 413;
    case Code::kUsage:
      return 400;
    case Code::kNotFound:
      return 404;
    case Code::kUnauthenticated:
      return 401;
    case Code::kOverloaded:
      return 429;
    case Code::kCancelled:
    case Code::kUnavailable:
      return 503;
    case Code::kDeadlineExceeded:
      return 504;
    default:
      return IsRefusal(code) ? 422 : 500;
  }
}

}  // namespace

HttpResponse ErrorResponse(const HttpRequest& request, const Error& error) {
  nlohmann::ordered_json body;
  if (request.IsForInference()) {
    body["error"] = std::format("{}: {}", CodeName(error.code()), error.what());
  } else {
    body["refusal"] = {{"reason", CodeName(error.code())}, {"message", error.what()}};
  }
  HttpResponse response{
      .status = StatusOf(error.code()),
      .body = body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'};
  if (error.code() == Code::kUnauthenticated) response.headers["WWW-Authenticate"] = "Bearer";
  if (error.code() == Code::kOverloaded) response.headers["Retry-After"] = "1";
  return response;
}

HttpResponse WrongCall(const HttpRequest& request, int status, std::string_view message) {
  HttpResponse response = ErrorResponse(request, Error(Code::kUsage, "{}", message));
  response.status = status;
  return response;
}

}  // namespace oculax
