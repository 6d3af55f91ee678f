#include "oculax/v1/models.grpc.pb.h"
#include "server/grpc/rpc_services.h"
#include "server/grpc/unary_call.h"
#include "service/fundus_service.h"

namespace oculax {
namespace {

class ModelsRpc final : public v1::Models::CallbackService {
 public:
  explicit ModelsRpc(const Services& services) : services_(services) {}

  grpc::ServerUnaryReactor* List(grpc::CallbackServerContext* context,
                                 const v1::ListModelsRequest* /*request*/,
                                 v1::ListModelsResponse* reply) override {
    if (const FundusService* fundus = services_.fundus) {
      v1::LoadedModel& entry = *reply->add_models();
      *entry.mutable_model() = ToWire(fundus->identity());
      entry.set_kind("fundus");
      entry.set_device(DeviceName(fundus->engine().device));
      entry.set_engine(fundus->engine().name);
      entry.set_card_json(CardJson(fundus->card(), CardDetail::kForPeople));
    }
    auto* rpc = new UnaryCall(context, "Models.List");
    rpc->End(nullptr);
    return rpc;
  }

 private:
  Services services_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeModelsRpc(const Services& services) {
  return std::make_unique<ModelsRpc>(services);
}

}  // namespace oculax
