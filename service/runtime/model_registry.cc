#include "service/runtime/model_registry.h"

#include <malloc.h>

#include "core/text.h"

namespace oculax {

template <typename Service, typename... Arguments>
std::shared_ptr<Service> ModelRegistry::Make(Arguments&&... arguments) {
  auto* made = new Service(std::forward<Arguments>(arguments)..., monitor_);
  ++retirement_.services;
  return {made, [this](Service* service) {
            retirement_.thread.Post([this, service] {
              delete service;
              malloc_trim(0);
              --retirement_.services;
              retirement_.services.notify_all();
            });
          }};
}

ModelRegistry::Retirement::~Retirement() {
  while (const int left = services) services.wait(left);
}

ModelRegistry::ModelRegistry(ModelSources sources, std::shared_ptr<Monitor> monitor)
    : sources_(std::move(sources)), monitor_(std::move(monitor)), fundus_(sources_.fundus.size()) {
  for (std::size_t slot = 0; slot < fundus_.size(); ++slot) LoadFundus(slot);
  LoadMyopia();
}

void ModelRegistry::LoadFundus(std::size_t slot) {
  ModelFile file = ModelFile::Open(sources_.fundus[slot]);
  const std::vector<std::shared_ptr<FundusService>> current = AllFundus();
  if (current[slot] && current[slot]->identity().sha256 == Sha256(file.bytes())) return;
  for (std::size_t other = 0; other < current.size(); ++other) {
    if (other != slot && current[other] && current[other]->card().name == file.card().name) {
      throw Error(Code::kFailed, "{} and {} both hold a model named {}.",
                  sources_.fundus[other].string(), sources_.fundus[slot].string(),
                  file.card().name);
    }
  }
  auto service =
      Make<FundusService>(LoadFundusModel(std::move(file), sources_.engine), sources_.limits);
  const std::scoped_lock lock(mutex_);
  fundus_[slot].swap(service);
}

void ModelRegistry::LoadMyopia() {
  if (!sources_.myopia) return;
  auto service = Make<MyopiaService>(*sources_.myopia);
  const std::scoped_lock lock(mutex_);
  myopia_.swap(service);
}

void ModelRegistry::Reload() {
  bool succeeded = true;
  for (std::size_t slot = 0; slot <= fundus_.size(); ++slot) {
    try {
      slot < fundus_.size() ? LoadFundus(slot) : LoadMyopia();
    } catch (...) {
      succeeded = false;
      LogWarning("The old model goes on serving. {}", CurrentError().what());
    }
  }
  monitor_->metrics().CountReload(succeeded);
}

std::shared_ptr<FundusService> ModelRegistry::Fundus(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& service : fundus_) {
    if (name.empty() || name == service->card().name) return service;
  }
  for (std::size_t slot = 0; slot < fundus_.size(); ++slot) {
    if (name == sources_.fundus[slot].stem().native()) return fundus_[slot];
  }
  if (name == "fundus" && !fundus_.empty()) return fundus_.front();
  throw Error(Code::kInvalidInput,
              "This server has no fundus model named {}. Models.List names those that it has.",
              Quoted(name));
}

std::vector<std::shared_ptr<FundusService>> ModelRegistry::AllFundus() const {
  const std::scoped_lock lock(mutex_);
  return fundus_;
}

std::shared_ptr<MyopiaService> ModelRegistry::Myopia() const {
  const std::scoped_lock lock(mutex_);
  return myopia_;
}

bool ModelRegistry::WantsMore(std::size_t in_progress) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(fundus_,
                             [&](const auto& service) { return service->WantsMore(in_progress); });
}

void ModelRegistry::UpdateMetrics() const {
  double depth = 0;
  double on_cuda = 0;
  double fallen_back = 0;
  for (const auto& service : AllFundus()) {
    depth += static_cast<double>(service->InProgress());
    on_cuda += service->engine().device == Device::kCuda ? 1 : 0;
    fallen_back += service->HasFallenBack() ? 1 : 0;
  }
  Metrics& metrics = monitor_->metrics();
  metrics.Set("oculax_queue_depth", "Photos in progress", depth);
  metrics.Set("oculax_models_on_cuda", "Fundus models that run on a GPU", on_cuda);
  metrics.Set("oculax_device_fallback", "Fundus models that a CUDA fault has moved to the CPU",
              fallen_back);
}

}  // namespace oculax
