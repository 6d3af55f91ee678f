#include "server/grpc/rpc_services.h"

#include "oculax/v1/models.grpc.pb.h"
#include "oculax/v1/myopia.grpc.pb.h"
#include "server/grpc/unary_call.h"

namespace oculax {
namespace {

using Context = grpc::CallbackServerContext;

class MyopiaRpc final
    : public v1::Myopia::WithRawCallbackMethod_AssessChild<
          v1::Myopia::WithRawCallbackMethod_AssessRisk<
              v1::Myopia::WithRawCallbackMethod_EstimateElongation<
                  v1::Myopia::WithRawCallbackMethod_AssessTable<v1::Myopia::Service>>>> {
 public:
  explicit MyopiaRpc(const Backend& backend) : backend_(backend) {}

  grpc::ServerUnaryReactor* AssessChild(Context* context, const grpc::ByteBuffer* request,
                                        grpc::ByteBuffer* reply) override {
    return UnaryCall::StartBatch<v1::AssessChildRequest, v1::AssessChildResponse>(
        backend_, "Myopia.AssessChild", context, *request, reply);
  }

  grpc::ServerUnaryReactor* AssessRisk(Context* context, const grpc::ByteBuffer* request,
                                       grpc::ByteBuffer* reply) override {
    return UnaryCall::StartBatch<v1::AssessRiskRequest, v1::AssessRiskResponse>(
        backend_, "Myopia.AssessRisk", context, *request, reply);
  }

  grpc::ServerUnaryReactor* EstimateElongation(Context* context, const grpc::ByteBuffer* request,
                                               grpc::ByteBuffer* reply) override {
    return UnaryCall::StartBatch<v1::EstimateElongationRequest, v1::EstimateElongationResponse>(
        backend_, "Myopia.EstimateElongation", context, *request, reply);
  }

  grpc::ServerUnaryReactor* AssessTable(Context* context, const grpc::ByteBuffer* request,
                                        grpc::ByteBuffer* reply) override {
    return UnaryCall::StartBatch<v1::AssessTableRequest, v1::AssessTableResponse>(
        backend_, "Myopia.AssessTable", context, *request, reply);
  }

 private:
  Backend backend_;
};

class ModelsRpc final : public v1::Models::CallbackService {
 public:
  explicit ModelsRpc(const Backend& backend) : backend_(backend) {}

  grpc::ServerUnaryReactor* List(Context* context, const v1::ListModelsRequest* request,
                                 v1::ListModelsResponse* reply) override {
    return UnaryCall::Start(backend_, "Models.List", context, request, reply);
  }

 private:
  Backend backend_;
};

}  // namespace

std::string_view MetadataOf(const Context& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  return found == context.client_metadata().end()
             ? std::string_view()
             : std::string_view(found->second.data(), found->second.size());
}

void Backend::Admit(Context& context, std::string_view method, Call& call) const {
  constexpr const char* kRequestIdKey = "x-request-id";
  Credentials credentials{.transport = "grpc",
                          .authorization = MetadataOf(context, "authorization"),
                          .address = context.peer(),
                          .request_id = MetadataOf(context, kRequestIdKey)};
  if (const auto tls = context.auth_context()) {
    for (const grpc::string_ref& name : tls->FindPropertyValues("x509_common_name"))
      credentials.certificate_name.assign(name.data(), name.size());
  }
  call.deadline = context.deadline();
  gate->Admit(credentials, method, call);
  // As trailers, since a proxy or a client retries only a call that has sent no headers.
  context.AddTrailingMetadata(kRequestIdKey, call.request_id);
}

std::unique_ptr<grpc::Service> MakeMyopiaRpc(const Backend& backend) {
  return std::make_unique<MyopiaRpc>(backend);
}
std::unique_ptr<grpc::Service> MakeModelsRpc(const Backend& backend) {
  return std::make_unique<ModelsRpc>(backend);
}

}  // namespace oculax
