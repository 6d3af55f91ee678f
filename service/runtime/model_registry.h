#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "service/fundus_service.h"
#include "service/myopia_service.h"

namespace oculax {

// Models come from these paths and no others: a TorchScript file is code.
struct ModelSources {
  std::vector<std::filesystem::path> fundus;  // The first is the default.
  EngineOptions engine;
  QueueLimits limits;  // For each fundus model.
  std::optional<MyopiaModelFiles> myopia;
};

// The models being served. A call keeps the service that it took until it is answered, so a reload
// drops none. Thread-safe. The destructor waits until every service has been let go of.
class ModelRegistry {
 public:
  explicit ModelRegistry(ModelSources sources,
                         std::shared_ptr<Monitor> monitor = std::make_shared<Monitor>());

  // By the name in its card, or its file's without the extension. Empty takes the default,
  // as does "fundus" if no model has that name.
  std::shared_ptr<FundusService> Fundus(std::string_view name = {}) const;
  std::vector<std::shared_ptr<FundusService>> AllFundus() const;
  std::shared_ptr<MyopiaService> Myopia() const;  // Null if none is served.

  // FundusService::WantsMore, for a stream whose next photo may be for any model.
  bool WantsMore(std::size_t in_progress) const;

  // Loads and warms up each file that has changed. One that fails is logged, and its old model
  // stays. One call at a time.
  void Reload();

  Monitor& monitor() const { return *monitor_; }
  // Copies the queues' depths and the devices into the metrics.
  void UpdateMetrics() const;

 private:
  template <typename Service, typename... Arguments>
  std::shared_ptr<Service> Make(Arguments&&... arguments);
  void LoadFundus(std::size_t slot);
  void LoadMyopia();

  const ModelSources sources_;
  const std::shared_ptr<Monitor> monitor_;
  // The last call to let go of a service runs on that service's own thread, which cannot end
  // itself.
  struct Retirement {
    ~Retirement();

    std::atomic<int> services = 0;
    WorkerPool thread{1};
  } retirement_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<FundusService>> fundus_;
  std::shared_ptr<MyopiaService> myopia_;
};

}  // namespace oculax
