#pragma once

#include <grpcpp/support/server_callback.h>

#include "server/grpc/rpc_services.h"
#include "server/grpc/status.h"
#include "server/wire/inference/inference_api.h"

namespace oculax {

// One unary RPC. gRPC owns it once it is returned from a handler.
class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  static UnaryCall* Start(const Backend& backend, std::string_view method,
                          grpc::CallbackServerContext* context, const auto* request, auto* reply) {
    return Run(backend, method, context, [&](const Call& call, const Replied& end) {
      Answer(*backend.models, *request, call, *reply, end);
    });
  }

  // For a request that is a list of items. It comes as bytes, so that ParseBatch sees it before
  // gRPC's own parser would.
  template <typename Request, typename Reply>
  static UnaryCall* StartBatch(const Backend& backend, std::string_view method,
                               grpc::CallbackServerContext* context,
                               const grpc::ByteBuffer& request, grpc::ByteBuffer* reply) {
    return Run(backend, method, context, [&](const Call& call, const Replied& end) {
      const auto arena = std::make_shared<google::protobuf::Arena>();
      auto* parsed = google::protobuf::Arena::Create<Request>(arena.get());
      auto* answers = google::protobuf::Arena::Create<Reply>(arena.get());
      try {
        grpc::Slice bytes;
        ThrowUnlessOk(request.DumpToSingleSlice(&bytes));
        ParseBatch({reinterpret_cast<const char*>(bytes.begin()), bytes.size()}, *parsed);
        Answer(*backend.models, *parsed, call, *answers,
               [arena, answers, reply, end](const Error* error) {
                 const grpc::Slice slice(error == nullptr ? answers->SerializeAsString() : "");
                 *reply = grpc::ByteBuffer(&slice, 1);
                 end(error);
               });
      } catch (const Error& error) {  // It never reached the service, which records the rest.
        throw backend.models->monitor().Record(call, {.method = method}, &error).value_or(error);
      }
    });
  }

  // `answer(call, end)` runs if the caller is admitted. It throws, or else sees that `end` is
  // called.
  static UnaryCall* Run(const Backend& backend, std::string_view method,
                        grpc::CallbackServerContext* context, const auto& answer) {
    auto* rpc = new UnaryCall;
    const Replied end = [rpc, context](const Error* error) {
      if (error != nullptr)
        context->AddTrailingMetadata(kReasonMetadataKey, std::string(CodeName(error->code())));
      rpc->Finish(error != nullptr ? ToStatus(*error) : grpc::Status::OK);
    };
    try {
      Call call{.cancellation = rpc->cancellation_.get_token()};
      backend.Admit(*context, method, call);
      answer(call, end);
    } catch (const Error& error) {
      end(&error);
    }
    return rpc;
  }

 private:
  void OnCancel() override { cancellation_.request_stop(); }
  void OnDone() override { delete this; }

  std::stop_source cancellation_;
};

}  // namespace oculax
