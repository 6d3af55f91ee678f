#include "server/http/http_api.h"

#include <strings.h>

#include "core/address.h"
#include "core/text.h"
#include "server/http/assets.h"
#include "server/http/forms.h"
#include "server/http/inference_routes.h"
#include "server/http/page_routes.h"
#include "server/http/waiting.h"

namespace oculax {
namespace {

template <typename Request, typename Reply>
HttpResponse Json(ModelRegistry& models, HttpRequest& request) {
  google::protobuf::Arena arena;
  Request& message = *google::protobuf::Arena::Create<Request>(&arena);
  Reply& reply = *google::protobuf::Arena::Create<Reply>(&arena);
  ReadMessage(request, message);
  const auto error = Wait(request, [&](const Call& call, const Replied& done) {
    Answer(models, message, call, reply, done);
  });
  return error ? ErrorResponse(request, *error) : HttpResponse{.body = JsonLine(reply)};
}

constexpr auto kRoutes = std::to_array<Route>({
    {"POST", "/v1/fundus/predict", "Fundus.Predict", Json<v1::PredictRequest, v1::Estimate>},
    {"POST", "/v1/fundus/explain", "Fundus.Explain", Json<v1::ExplainRequest, v1::Estimate>},
    {"POST", "/v1/myopia/child", "Myopia.AssessChild",
     Json<v1::AssessChildRequest, v1::AssessChildResponse>},
    {"POST", "/v1/myopia/risk", "Myopia.AssessRisk",
     Json<v1::AssessRiskRequest, v1::AssessRiskResponse>},
    {"POST", "/v1/myopia/elongation", "Myopia.EstimateElongation",
     Json<v1::EstimateElongationRequest, v1::EstimateElongationResponse>},
    {"POST", "/v1/myopia/table", "Myopia.AssessTable",
     Json<v1::AssessTableRequest, v1::AssessTableResponse>},
    {"GET", "/v1/models", "Models.List", Json<v1::ListModelsRequest, v1::ListModelsResponse>},
    {"POST", "/page/estimate", "Fundus.Predict", EstimateForPage},
    {"POST", "/page/heatmap", "Fundus.Explain", HeatmapForPage},
    {"POST", "/page/child", "Myopia.AssessChild", ChildForPage},
});

const Route* RouteOf(const HttpRequest& request) {
  if (request.IsForInference()) return InferenceRoute(request);
  const auto* route = std::ranges::find(kRoutes, request.path, &Route::path);
  return route == kRoutes.end() ? nullptr : route;
}

// Protobuf builds a message's reflection when it is first needed, under a lock, which would
// otherwise be in the middle of the first requests.
void WarmUpReflection() {
  for (const auto* file : {v1::Model::descriptor()->file(), v1::Estimate::descriptor()->file(),
                           v1::LoadedModel::descriptor()->file(), v1::Risk::descriptor()->file()}) {
    std::vector<const google::protobuf::Descriptor*> messages(file->message_type_count());
    for (int i = 0; i < file->message_type_count(); ++i) messages[i] = file->message_type(i);
    while (!messages.empty()) {
      const google::protobuf::Descriptor& message = *messages.back();
      messages.pop_back();
      for (int i = 0; i < message.nested_type_count(); ++i)
        messages.push_back(message.nested_type(i));
      for (int i = 0; i < message.field_count(); ++i) message.field(i)->message_type();
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(&message);
    }
  }
}

// Another site can point a name of its own at this machine, and is then the same origin to the
// browser. It cannot do that with an address.
bool IsOwnHost(std::string_view header, const std::vector<std::string>& names) {
  const std::string host = header.starts_with('[')
                               ? std::string(header.substr(1, header.find(']') - 1))
                               : std::string(header.substr(0, header.find(':')));
  return IsIpAddress(host) || std::ranges::any_of(names, [&](const std::string& name) {
           return strcasecmp(name.c_str(), host.c_str()) == 0;
         });
}

// Programs send neither header. Either scheme will do, since a proxy may have ended TLS.
bool IsFromOwnPage(const HttpRequest& request) {
  const std::string_view origin = request.Header("origin");
  const std::string host(request.Header("host"));
  return IsOneOf(request.Header("sec-fetch-site"), {"", "same-origin", "none"}) &&
         IsOneOf(origin, {"", "http://" + host, "https://" + host});
}

}  // namespace

HttpApi::HttpApi(ModelRegistry& models, const Gatekeeper& gate, const std::string& address,
                 const TlsFiles& tls, std::vector<std::string> hosts)
    : models_(&models),
      gate_(&gate),
      hosts_([&] {
        WarmUpReflection();
        hosts.insert(hosts.end(), {"localhost", ParseAddress(address).host});
        return hosts;
      }()),
      listener_(address, tls,
                {.screen = std::bind_front(&HttpApi::Screen, this),
                 .answer = std::bind_front(&HttpApi::Answer, this)}) {}

std::optional<HttpResponse> HttpApi::Screen(HttpRequest& request) const {
  if (!IsOwnHost(request.Header("host"), hosts_))
    return WrongCall(
        request, 403,
        "This server does not answer to that name. Its operator can add it with --http-host.");
  if (const Asset* asset = FindAsset(request.path == "/" ? "/index.html" : request.path);
      asset != nullptr && request.method == "GET")
    return HttpResponse{.type = std::string(asset->type), .body = asset->content};
  const Route* route = RouteOf(request);
  if (route == nullptr) return WrongCall(request, 404, "There is no such path.");
  if (!IsFromOwnPage(request)) return WrongCall(request, 403, "Other sites may not use this API.");
  if (route->verb != request.method)
    return WrongCall(request, 405, std::format("This path takes {}.", route->verb));
  if (route->method.empty()) return route->answer(*models_, request);
  gate_->Admit({.transport = "http",
                .authorization = request.Header("authorization"),
                .certificate_name = request.certificate_name,
                .address = request.address,
                .request_id = request.Header("x-request-id")},
               route->method, request.call);
  return std::nullopt;
}

HttpResponse HttpApi::Answer(HttpRequest& request) const {
  const Route& route = *RouteOf(request);
  try {
    return route.answer(*models_, request);
  } catch (const Error& error) {  // It never reached the service, which records the rest.
    throw models_->monitor().Record(request.call, {.method = route.method}, &error).value_or(error);
  }
}

}  // namespace oculax
