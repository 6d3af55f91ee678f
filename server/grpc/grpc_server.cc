#include "server/grpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "core/error.h"
#include "grpc/health/v1/health.pb.h"
#include "preprocessing/photo.h"
#include "server/grpc/client.h"
#include "server/grpc/rpc_services.h"

namespace oculax {
namespace {

// Above the limit on a photo, so that one a little too large gets our refusal and not gRPC's.
constexpr int kMaxRequestBytes = kMaxPhotoBytes + (8 * kMiB);
// For messages on their way in, which the service's queue has not counted yet.
constexpr std::size_t kTransportMemoryBytes = 1024 * kMiB;
constexpr int kMaxCallsPerConnection = 1024;

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const TlsFiles& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_key_cert_pairs.push_back(
      {.private_key = ReadFile(tls.key, kMiB), .cert_chain = ReadFile(tls.certificate, kMiB)});
  if (!tls.client_ca.empty()) options.pem_root_certs = ReadFile(tls.client_ca, kMiB);
  return grpc::SslServerCredentials(options);
}

}  // namespace

GrpcServer::GrpcServer(ModelRegistry& models, const Gatekeeper& gate, const std::string& address,
                       const TlsFiles& tls, std::chrono::seconds connection_age)
    : address_(address) {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  if (!address.empty()) grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(grpc::ResourceQuota("oculax").Resize(kTransportMemoryBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  // A client that vanishes without a word would otherwise hold its streams for two hours.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  // Clients ping to keep a path through proxies open. By default, that gets them cut off.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500);
  // Calls in progress go on, for however long; only new ones move.
  if (connection_age.count() > 0) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               static_cast<int>(std::chrono::milliseconds(connection_age).count()));
  }
  // Otherwise a second server on the same port would silently take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  if (!address.empty()) builder.AddListeningPort(address, CredentialsFor(tls), &port);

  std::vector<std::string> names;
  const auto add = [&](const char* name, std::unique_ptr<grpc::Service> service) {
    names.emplace_back(name);
    builder.RegisterService(rpc_services_.emplace_back(std::move(service)).get());
  };
  const Backend backend{.models = &models, .gate = &gate};
  add("oculax.v1.Models", MakeModelsRpc(backend));
  if (!models.AllFundus().empty()) {
    add("oculax.v1.Fundus", MakeFundusRpc(backend, draining_.get_token()));
    add("inference.GRPCInferenceService", MakeInferenceRpc(backend, draining_.get_token()));
  }
  if (models.Myopia()) add("oculax.v1.Myopia", MakeMyopiaRpc(backend));
  server_ = builder.BuildAndStart();
  if (!server_) {
    throw Error(Code::kFailed,
                "Cannot listen on {}: it is in use, or is no HOST:PORT of this machine{}.", address,
                tls.certificate.empty()
                    ? ""
                    : ", or the TLS files are not a certificate and its key in PEM");
  }
  for (const std::string& name : names)
    server_->GetHealthCheckService()->SetServingStatus(name, true);
  if (address_.ends_with(":0")) address_.replace(address_.size() - 1, 1, std::to_string(port));
}

GrpcServer::~GrpcServer() { Drain(std::chrono::seconds(0)); }

std::shared_ptr<grpc::Channel> GrpcServer::InProcessChannel() const {
  return server_->InProcessChannel(ClientArguments());
}

void GrpcServer::Drain(std::chrono::seconds grace) {
  if (draining_.stop_requested()) return;
  server_->GetHealthCheckService()->Shutdown();
  draining_.request_stop();
  server_->Shutdown(std::chrono::system_clock::now() + grace);
}

}  // namespace oculax
