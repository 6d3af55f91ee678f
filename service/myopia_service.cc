#include "service/myopia_service.h"

#include "core/files.h"
#include "core/machine.h"
#include "service/starter_models.h"

namespace oculax {
namespace {

constexpr std::size_t kMaxBatchesInProgress = 4096;
constexpr std::size_t kBytesPerItem = 4096;  // With its reply.

}  // namespace

MyopiaService::MyopiaService(const MyopiaModelFiles& files)
    : risk_(RiskModel::Open(ModelOrStarter(files.risk, "starter-risk.json"))),
      elongation_(
          ElongationModel::Open(ModelOrStarter(files.elongation, "starter-elongation.json"))),
      references_(ModelOrStarter({}, "growth_references.json")),
      batches_(kMaxBatchesInProgress, 512 * kMiB),
      workers_(UsableCores()) {}

void MyopiaService::RunBatch(std::size_t count, const Call& call,
                             std::function<void(std::size_t)> answer_item,
                             const Done<std::monostate>& done) {
  Admission::Ticket ticket;
  try {
    if (count == 0) throw Error(Code::kMissingInput, "The batch is empty.");
    if (count > kMaxMyopiaBatch)
      throw Error(Code::kTooLarge, "A batch may hold at most {} items.", kMaxMyopiaBatch);
    ticket = batches_.Admit(count * kBytesPerItem);
  } catch (const Error& error) {
    done(error);
    return;
  }
  workers_.Post([count, call, answer_item = std::move(answer_item), done, ticket] {
    done(Attempt([&] {
      for (std::size_t i = 0; i < count; ++i) {
        call.ThrowIfAbandoned();
        answer_item(i);
      }
      return std::monostate{};
    }));
  });
}

}  // namespace oculax
