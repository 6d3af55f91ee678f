#include "server/http/inference_routes.h"

#include <nlohmann/json.hpp>

#include "server/http/inference_json.h"
#include "server/http/page_routes.h"
#include "server/http/waiting.h"
#include "server/wire/inference/inference_api.h"

namespace oculax {
namespace {

// A path such as /v2/models/NAME/versions/1/infer has the route /v2/models/*/infer.
struct ModelPath {
  explicit ModelPath(std::string_view path) : route(path) {
    const auto part_after = [&](std::string_view start) {
      if (!path.starts_with(start)) return std::string();
      path.remove_prefix(start.size());
      std::string part(path.substr(0, path.find('/')));
      path.remove_prefix(part.size());
      return part;
    };
    name = part_after("/v2/models/");
    version = part_after("/versions/");
    if (!name.empty()) route = std::format("/v2/models/*{}", path);
  }

  std::string route;
  std::string name;
  std::string version;
};

template <typename Request, typename Reply>
Reply Described(const ModelRegistry& models, const HttpRequest& http) {
  const ModelPath path(http.path);
  Request request;
  request.set_name(path.name);
  request.set_version(path.version);
  Reply reply;
  Describe(models, request, reply);
  return reply;
}

HttpResponse Status(const char* key, bool good) {
  return {.status = good ? 200 : 503, .body = Line({{key, good}})};
}

HttpResponse Live(ModelRegistry& /*models*/, HttpRequest& /*http*/) { return Status("live", true); }

HttpResponse Ready(ModelRegistry& models, HttpRequest& /*http*/) {
  return Status("ready", models.monitor().CanAnswer());
}

HttpResponse ServerMetadata(ModelRegistry& models, HttpRequest& /*http*/) {
  inference::ServerMetadataResponse reply;
  Describe(models, {}, reply);
  return {.body = JsonLine(reply)};
}

HttpResponse ModelMetadata(ModelRegistry& models, HttpRequest& http) {
  return {.body =
              JsonLine(Described<inference::ModelMetadataRequest, inference::ModelMetadataResponse>(
                  models, http))};
}

HttpResponse ModelReady(ModelRegistry& models, HttpRequest& http) {
  ModelMetadata(models, http);  // An unknown model gets 404.
  return Ready(models, http);
}

HttpResponse ModelConfig(ModelRegistry& models, HttpRequest& http) {
  return {.body = JsonLine(
              Described<inference::ModelConfigRequest, inference::ModelConfigResponse>(models, http)
                  .config())};
}

HttpResponse Infer(ModelRegistry& models, HttpRequest& http) {
  const ModelPath path(http.path);
  inference::ModelInferRequest request = ReadInference(http);
  request.set_model_name(path.name);
  request.set_model_version(path.version);
  inference::ModelInferResponse reply;
  const auto error = Wait(http, [&](const Call& call, const Replied& done) {
    Answer(models, request, call, reply, done);
  });
  return error ? ErrorResponse(http, *error) : WriteInference(request, reply);
}

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/v2/health/live", "", Live},
    {"GET", "/v2/health/ready", "", Ready},
    {"GET", "/v2", "Inference.ServerMetadata", ServerMetadata},
    {"GET", "/v2/", "Inference.ServerMetadata", ServerMetadata},
    {"GET", "/v2/models/*", "Inference.ModelMetadata", ModelMetadata},
    {"GET", "/v2/models/*/ready", "Inference.ModelReady", ModelReady},
    {"GET", "/v2/models/*/config", "Inference.ModelConfig", ModelConfig},
    {"POST", "/v2/models/*/infer", "Inference.ModelInfer", Infer},
});

}  // namespace

const Route* InferenceRoute(const HttpRequest& request) {
  const auto* route = std::ranges::find(kRoutes, ModelPath(request.path).route, &Route::path);
  return route == kRoutes.end() ? nullptr : route;
}

}  // namespace oculax
