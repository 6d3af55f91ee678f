#pragma once

#include <filesystem>
#include <functional>

#include "models/myopia/assessment.h"
#include "service/runtime/admission.h"
#include "service/runtime/call.h"
#include "service/runtime/monitor.h"
#include "service/runtime/worker_pool.h"

namespace oculax {

constexpr std::size_t kMaxMyopiaBatch = 10'000;

// Empty paths take the starters.
struct MyopiaModelFiles {
  std::filesystem::path risk;
  std::filesystem::path elongation;
  std::filesystem::path forecast;
  std::optional<Population> population;  // For a child that states none.
};

// The tabular use cases. Thread-safe.
class MyopiaService {
 public:
  enum Work : std::uint8_t { kRisk, kElongation, kChild };

  struct Batch {
    Work work = kRisk;
    std::size_t count = 0;
    std::size_t items_within = 0;  // If an item is a whole table: about how many rows it has.
    std::function<std::string()> input_sha256;                    // Called only for an audit log.
    std::function<std::optional<Code>(std::size_t)> answer_item;  // Returns its refusal, if any.
  };

  explicit MyopiaService(const MyopiaModelFiles& files,
                         std::shared_ptr<Monitor> monitor = std::make_shared<Monitor>());

  // Calls `answer_item` for each index below `count` on several threads, within the
  // limits on a batch and on the queue, and while the caller waits.
  void RunBatch(Batch batch, const Call& call, const Done<std::monostate>& done);

  const ChildModels& models() const { return models_; }
  // Of the models that such work may use.
  std::vector<const TabularCard*> Cards(Work work) const;

 private:
  ChildModels models_;
  std::shared_ptr<Monitor> monitor_;
  Admission batches_;
  WorkerPool workers_;
};

}  // namespace oculax
