#include "server/server.h"

#include <algorithm>
#include <atomic>

#include "core/address.h"
#include "server/dicom/dicom_node.h"
#include "server/gatekeeper.h"
#include "server/grpc/grpc_server.h"
#include "server/http/http_api.h"
#include "service/ledger/accuracy.h"

namespace oculax {
namespace {

void RequireProtection(const ServerSettings& settings) {
  const auto require = [&](const char* listener, const std::string& address, bool is_protected,
                           const char* remedy) {
    if (address.empty() || is_protected || IsLoopback(address)) return;
    if (std::ranges::count(settings.insecure, listener) == 0) {
      throw Error(
          Code::kUsage,
          "{} on {} would be open to the network. {} --insecure {} if something else protects it.",
          listener, address, remedy, listener);
    }
    LogWarning("{} on {} is open to the network.", listener, address);
  };
  const bool guarded = !settings.tls.certificate.empty() &&
                       (!settings.tls.client_ca.empty() || !settings.tokens.empty());
  const char* remedy = "Give --tls-certificate and --tls-key, with --tls-client-ca or --tokens; or";
  require("grpc", settings.grpc_address, guarded, remedy);
  require("http", settings.http_address, guarded, remedy);
  require("metrics", settings.metrics_address, false, "It holds no patient data: give");
  // Anyone can claim an AE title, and a result is sent on to the PACS as that patient's.
  require("dicom", settings.dicom.listen, !settings.dicom.tls.client_ca.empty(),
          "Give --dicom-tls-certificate, --dicom-tls-key and --dicom-tls-client-ca; or");
}

}  // namespace

struct Server::Parts {
  explicit Parts(const ServerSettings& settings)
      : monitor(std::make_shared<Monitor>(settings.audit_log, settings.calls_logged_at)),
        gate(settings.tokens, *monitor),
        models(settings.models, monitor) {}

  HttpResponse Operations(const HttpRequest& request) const {
    if (request.path == "/livez") return {.type = "text/plain", .body = "alive\n"};
    if (request.path == "/readyz") {
      const bool able = ready && monitor->CanAnswer();
      return {.status = able ? 200 : 503,
              .type = "text/plain",
              .body = able ? "ready\n" : "not ready\n"};
    }
    if (request.path != "/metrics")
      return WrongCall(request, 404, "This port has /metrics, /livez and /readyz.");
    models.UpdateMetrics();
    Metrics& figures = monitor->metrics();
    if (dicom) {
      const DicomCounters& counters = dicom->counters();
      const auto set = [&](const char* name, const char* help, std::uint64_t value) {
        figures.Set(std::string("oculax_dicom_") + name, help, static_cast<double>(value));
      };
      set("spooled", "Photos waiting for their results or the PACS", counters.spooled);
      set("set_aside", "Objects that wait for `oculax spool resend`", counters.set_aside);
      set("delivered_total", "Photos whose results the PACS has taken", counters.delivered);
      set("skipped_total", "Objects that are no fundus photos", counters.skipped);
      set("refused_total", "Objects answered with a failure status", counters.refused);
      set("delivery_failures_total", "Attempts that will be made again",
          counters.delivery_failures);
      if (Ledger* ledger = dicom->ledger()) PublishAccuracy(*ledger, *models.Fundus(), figures);
    }
    return {.type = "text/plain; version=0.0.4", .body = figures.Text()};
  }

  std::shared_ptr<Monitor> monitor;
  Gatekeeper gate;
  ModelRegistry models;
  std::atomic<bool> ready = false;
  std::optional<DicomNode> dicom;
  std::optional<HttpListener> metrics;
  std::optional<HttpApi> http;
  std::optional<GrpcServer> grpc;
};

Server::Server(const ServerSettings& settings) {
  RequireProtection(settings);
  parts_ = std::make_unique<Parts>(settings);
  Parts& parts = *parts_;
  if (!settings.dicom.listen.empty()) {
    parts.dicom.emplace(settings.dicom, [&parts] { return parts.models.Fundus(); }, *parts.monitor);
    LogInfo("DICOM node {} on {}", settings.dicom.ae_title, parts.dicom->address());
  }
  if (!settings.metrics_address.empty()) {
    parts.metrics.emplace(settings.metrics_address, TlsFiles{},
                          HttpHandlers{.answer = [&parts](HttpRequest& request) {
                            return parts.Operations(request);
                          }});
    LogInfo("Metrics on {}/metrics", parts.metrics->url());
  }
  if (!settings.http_address.empty()) {
    parts.http.emplace(parts.models, parts.gate, settings.http_address, settings.tls,
                       settings.http_hosts);
    LogInfo("Open {}/ in a browser", parts.http->url());
  }
  if (!settings.grpc_address.empty())
    parts.grpc.emplace(parts.models, parts.gate, settings.grpc_address, settings.tls,
                       std::chrono::seconds(settings.connection_seconds));
  parts.ready = true;
  LogInfo("Ready on {}", parts.grpc ? parts.grpc->address() : "all but gRPC");
}

Server::~Server() = default;

void Server::Reload() {
  for (const auto& step : std::initializer_list<std::function<void()>>{
           [&] { parts_->monitor->ReopenAuditLog(); }, [&] { parts_->gate.Reload(); },
           [&] { parts_->models.Reload(); }}) {
    try {
      step();
    } catch (...) {
      LogWarning("It stays as it was. {}", CurrentError().what());
    }
  }
  LogInfo("Reloaded.");
}

void Server::Drain(std::chrono::seconds grace) {
  parts_->ready = false;
  if (parts_->dicom) parts_->dicom->StartDraining(grace);
  if (parts_->http) parts_->http->StartDraining(grace);
  if (parts_->grpc) parts_->grpc->Drain(grace);
  parts_->http.reset();
}

}  // namespace oculax
