#include "oculax/v1/models.grpc.pb.h"
#include "server/grpc/rpc_services.h"
#include "server/grpc/unary_call.h"
#include "service/fundus_service.h"
#include "service/myopia_service.h"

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
    if (const MyopiaService* myopia = services_.myopia) {
      for (const TabularCard* card :
           {&myopia->risk_model().card, &myopia->elongation_model().card}) {
        v1::LoadedModel& entry = *reply->add_models();
        *entry.mutable_model() = ToWire(card->identity);
        entry.set_kind(card->kind);
        entry.set_device(DeviceName(Device::kCpu));
        entry.set_card_json(card->json);
        if (card->kind != "risk") continue;
        for (const std::string& name : myopia->risk_model().ExtraInputs())
          entry.add_extra_inputs(name);
      }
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
