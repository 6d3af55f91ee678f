#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "service/runtime/call.h"

namespace oculax {

class ModelRegistry;

struct HttpRequest {
  // Whether it is in the Open Inference Protocol.
  bool IsForInference() const { return path == "/v2" || path.starts_with("/v2/"); }

  // Empty if it is absent.
  std::string_view Header(const std::string& lower_case_name) const {
    const auto found = headers.find(lower_case_name);
    return found == headers.end() ? std::string_view() : found->second;
  }

  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;
  std::string address;
  std::string certificate_name;
  std::string body;
  std::optional<std::map<std::string, std::string>> form;  // In place of a multipart body.
  std::function<bool()> abandoned;  // By its client, or by a server that is stopping.
  Call call;                        // Left for `screen` to fill.
};

struct HttpResponse {
  using Write = std::function<void(std::string_view)>;

  int status = 200;
  std::string type = "application/json";
  std::string body;
  std::function<void(const Write&)> stream;  // In place of `body`. The request is still alive.
  std::map<std::string, std::string> headers;
};

struct Route {
  std::string_view verb;
  std::string_view path;
  std::string_view method;  // As the audit log names it. Empty if the route needs no token.
  HttpResponse (*answer)(ModelRegistry&, HttpRequest&);
};

struct HttpHandlers {
  // Sees a request before its body is read. A response, or an exception, turns it away.
  std::function<std::optional<HttpResponse>(HttpRequest&)> screen = [](HttpRequest&) {
    return std::nullopt;
  };
  std::function<HttpResponse(HttpRequest&)> answer;
};

// The one place where an Error becomes an HTTP status. The body is in the request's protocol.
HttpResponse ErrorResponse(const HttpRequest& request, const Error& error);
// A wrong call that HTTP has a status of its own for.
HttpResponse WrongCall(const HttpRequest& request, int status, std::string_view message);

}  // namespace oculax
