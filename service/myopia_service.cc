#include "service/myopia_service.h"

#include "core/files.h"
#include "core/machine.h"
#include "service/starter_models.h"

namespace oculax {
namespace {

constexpr std::size_t kMaxBatchesInProgress = 4096;
constexpr std::size_t kBytesPerItem = 4096;  // With its reply.
constexpr std::size_t kItemsPerCore = 250;   // A smaller batch is not worth a second thread.

template <typename Model>
std::vector<Model> SitesOrStarters(const std::filesystem::path& given, std::string_view kind) {
  if (!given.empty()) return {Model::Open(given)};
  std::vector<Model> starters;
  starters.reserve(kPopulations.names.size());
  for (const std::string_view population : kPopulations.names)
    starters.push_back(
        Model::Open(ModelOrStarter({}, std::format("starter-{}-{}.json", kind, population))));
  return starters;
}

}  // namespace

MyopiaService::MyopiaService(const MyopiaModelFiles& files, std::shared_ptr<Monitor> monitor)
    : models_{.risk = SitesOrStarters<RiskModel>(files.risk, "risk"),
              .elongation = ElongationModel::Open(
                  ModelOrStarter(files.elongation, "starter-elongation.json")),
              .forecast = SitesOrStarters<ForecastModel>(files.forecast, "forecast"),
              .references = GrowthReferences(ModelOrStarter({}, "growth_references.json")),
              .population = files.population},
      monitor_(std::move(monitor)),
      batches_(kMaxBatchesInProgress, 512 * kMiB),
      workers_(UsableCores()) {}

std::vector<const TabularCard*> MyopiaService::Cards(Work work) const {
  std::vector<const TabularCard*> cards;
  const auto add = [&](const auto& all) {
    for (const auto& model : all) cards.push_back(&model.card);
  };
  if (work != kElongation) add(models_.risk);
  if (work != kRisk) cards.push_back(&models_.elongation.card);
  if (work != kRisk) add(models_.forecast);
  return cards;
}

void MyopiaService::RunBatch(Batch batch, const Call& call, const Done<std::monostate>& done) {
  constexpr std::array kMethods{"Myopia.AssessRisk", "Myopia.EstimateElongation",
                                "Myopia.AssessChild"};
  CallRecord record{.method = kMethods.at(batch.work)};
  for (const TabularCard* card : Cards(batch.work)) {
    const ModelIdentity& model = card->identity;
    const char* separator = record.model_name.empty() ? "" : " ";
    record.model_name += separator + model.name;
    record.model_sha256 += separator + model.sha256;
  }
  const auto finish = [this, call, done](const CallRecord& of,
                                         const Outcome<std::monostate>& outcome) {
    const std::optional<Error> unaudited = monitor_->Record(call, of, std::get_if<Error>(&outcome));
    done(unaudited ? *unaudited : outcome);
  };
  Admission::Ticket ticket;
  try {
    if (batch.count == 0) throw Error(Code::kMissingInput, "The batch is empty.");
    if (batch.count > kMaxMyopiaBatch)
      throw Error(Code::kTooLarge, "A batch may hold at most {} items.", kMaxMyopiaBatch);
    ticket = batches_.Admit((batch.count + batch.items_within) * kBytesPerItem);
  } catch (const Error& error) {
    finish(record, error);
    return;
  }
  workers_.Post([this, batch = std::move(batch), record = std::move(record), call, finish,
                 ticket]() mutable {
    if (monitor_->audits()) record.input_sha256 = batch.input_sha256();
    finish(record, Attempt([&] {
             ParallelFor((batch.count + kItemsPerCore - 1) / kItemsPerCore, [&](std::size_t part) {
               for (std::size_t i = part * kItemsPerCore;
                    i < std::min(batch.count, (part + 1) * kItemsPerCore); ++i) {
                 call.ThrowIfAbandoned();
                 if (const std::optional<Code> refusal = batch.answer_item(i))
                   monitor_->metrics().CountRefusal(CodeName(*refusal));
               }
             });
             return std::monostate{};
           }));
  });
}

}  // namespace oculax
