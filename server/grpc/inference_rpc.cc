#include "inference/inference.grpc.pb.h"
#include "server/grpc/unary_call.h"

namespace oculax {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;
using Rpc = inference::GRPCInferenceService;
using Base = Rpc::WithCallbackMethod_ServerLive<Rpc::WithCallbackMethod_ServerReady<
    Rpc::WithCallbackMethod_ServerMetadata<Rpc::WithCallbackMethod_ModelReady<
        Rpc::WithCallbackMethod_ModelMetadata<Rpc::WithCallbackMethod_ModelConfig<
            Rpc::WithRawCallbackMethod_ModelInfer<Rpc::Service>>>>>>>;

class InferenceRpc final : public Base {
 public:
  InferenceRpc(const Backend& backend, std::stop_token draining)
      : backend_(backend), draining_(std::move(draining)) {}

  Reactor* ServerLive(Context* context, const inference::ServerLiveRequest* /*request*/,
                      inference::ServerLiveResponse* reply) override {
    reply->set_live(true);
    return WithoutToken(*context);
  }

  Reactor* ServerReady(Context* context, const inference::ServerReadyRequest* /*request*/,
                       inference::ServerReadyResponse* reply) override {
    reply->set_ready(!draining_.stop_requested() && backend_.models->monitor().CanAnswer());
    return WithoutToken(*context);
  }

  Reactor* ServerMetadata(Context* context, const inference::ServerMetadataRequest* request,
                          inference::ServerMetadataResponse* reply) override {
    return Described("Inference.ServerMetadata", context, *request, *reply);
  }

  Reactor* ModelReady(Context* context, const inference::ModelReadyRequest* request,
                      inference::ModelReadyResponse* reply) override {
    return Described("Inference.ModelReady", context, *request, *reply);
  }

  Reactor* ModelMetadata(Context* context, const inference::ModelMetadataRequest* request,
                         inference::ModelMetadataResponse* reply) override {
    return Described("Inference.ModelMetadata", context, *request, *reply);
  }

  Reactor* ModelConfig(Context* context, const inference::ModelConfigRequest* request,
                       inference::ModelConfigResponse* reply) override {
    return Described("Inference.ModelConfig", context, *request, *reply);
  }

  Reactor* ModelInfer(Context* context, const grpc::ByteBuffer* request,
                      grpc::ByteBuffer* reply) override {
    return UnaryCall::StartBatch<inference::ModelInferRequest, inference::ModelInferResponse>(
        backend_, "Inference.ModelInfer", context, *request, reply);
  }

 private:
  static Reactor* WithoutToken(Context& context) {
    Reactor* reactor = context.DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

  Reactor* Described(std::string_view method, Context* context, const auto& request, auto& reply) {
    return UnaryCall::Run(backend_, method, context, [&](const Call& /*call*/, const Replied& end) {
      Describe(*backend_.models, request, reply);
      end(nullptr);
    });
  }

  Backend backend_;
  std::stop_token draining_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInferenceRpc(const Backend& backend, std::stop_token draining) {
  return std::make_unique<InferenceRpc>(backend, std::move(draining));
}

}  // namespace oculax
