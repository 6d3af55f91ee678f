#include "server/wire/api.h"
#include "server/wire/assessment_wire.h"
#include "server/wire/children_batch.h"
#include "server/wire/history_wire.h"

namespace oculax {
namespace {

constexpr std::size_t kMaxBytes = 32 * kMiB;
constexpr std::size_t kMaxRows = 100'000;
constexpr std::size_t kBytesPerRow = 20;  // At the least, for the queue's reckoning.

ChildrenTable Read(const v1::AssessTableRequest& request, const ChildModels& models) {
  ChildColumnOptions columns{.acuity = kAcuityNotations.ParseOptional(request.acuity())};
  columns.read_acuity = request.view() != v1::AssessChildRequest::VIEW_ELONGATION || columns.acuity;
  std::ranges::copy(models.ExtraInputs(), std::back_inserter(columns.extra_inputs));
  return {request.table(),
          "The table",
          {.columns = {request.columns().begin(), request.columns().end()},
           .date_order = kDateOrders.ParseOptional(request.date_order()),
           .male_code = IfSet(request.has_male_code(), request.male_code()),
           .sheet = request.sheet()},
          columns};
}

v1::AssessChildRequest WithoutChildren(const v1::AssessTableRequest& table) {
  v1::AssessChildRequest request;
  request.set_view(table.view());
  request.set_population(ToWire(kPopulations.ParseOptional(table.population())));
  request.set_allow_extrapolation(table.allow_extrapolation());
  if (table.has_measurement_sd_mm()) request.set_measurement_sd_mm(table.measurement_sd_mm());
  if (table.has_vertex_distance_mm()) request.set_vertex_distance_mm(table.vertex_distance_mm());
  return request;
}

void Print(const ChildModels& models, const v1::AssessTableRequest& request, const Call& call,
           v1::AssessTableResponse& reply) try {
  const ChildrenTable table = Read(request, models);
  if (table.table().rows().size() > kMaxRows)
    throw Error(Code::kTooLarge, "A table may have {} rows. `oculax child` takes more.", kMaxRows);
  const auto answer = [&](const v1::AssessChildRequest& asked, v1::AssessChildResponse& response) {
    call.ThrowIfAbandoned();
    for (const v1::History& history : asked.children()) {
      v1::Assessment& child = *response.add_children();
      child.set_id(history.id());
      AnswerItem(models, asked, history, child);
    }
  };
  ChildrenBatches({.request = WithoutChildren(request), .answer = answer}, &table, {})
      .PrintAll([&](const PrintedBatch& batch, std::size_t /*done*/) {
        *reply.mutable_csv() += batch.text;
      });
  reply.set_unread(table.table().unread());
} catch (const Error& error) {
  // To a command these are a wrong call or an unreadable file. Here they are the input's fault.
  const bool of_input = error.code() == Code::kUsage || error.code() == Code::kFailed;
  throw Error(of_input ? Code::kInvalidInput : error.code(), "{}", error.what());
}

}  // namespace

void Answer(ModelRegistry& models, const v1::AssessTableRequest& request, const Call& call,
            v1::AssessTableResponse& reply, const Replied& done) {
  if (request.table().size() > kMaxBytes)
    throw Error(Code::kTooLarge, "A table may have {} MiB. `oculax child` takes more.",
                kMaxBytes / kMiB);
  const std::shared_ptr<MyopiaService> service = models.Myopia();
  service->RunBatch(
      {.work = WorkOf(request.view()),
       .count = 1,
       .items_within = std::min(kMaxRows, request.table().size() / kBytesPerRow),
       .input_sha256 = [&request] { return Sha256(request.table()); },
       .answer_item =
           [service, call, &request, &reply](std::size_t) {
             Print(service->models(), request, call, reply);
             return std::nullopt;
           }},
      call, [done](const Outcome<std::monostate>& outcome) { done(std::get_if<Error>(&outcome)); });
}

}  // namespace oculax
