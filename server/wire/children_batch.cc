#include "server/wire/children_batch.h"

#include <unordered_map>

#include "core/machine.h"
#include "results/children/child_rows.h"
#include "results/children/elongation_rows.h"
#include "results/children/risk_rows.h"
#include "server/wire/common.h"
#include "server/wire/history_wire.h"

namespace oculax {
namespace {

using Request = v1::AssessChildRequest;

std::size_t FirstRowOf(const v1::History& history, v1::Eye eye, std::size_t otherwise) {
  const auto found =
      std::ranges::find_if(history.visits(), eye == v1::EYE_OS ? &v1::History::Visit::has_os
                                                               : &v1::History::Visit::has_od);
  return found == history.visits().end() ? otherwise : found->row();
}

}  // namespace

struct ChildrenBatches::Exchange {
  struct Item {
    std::size_t row = 0;  // As a spreadsheet shows it.
    int child = 0;        // In the request.
    int visit = 0;
  };

  google::protobuf::Arena arena;
  Request* request = google::protobuf::Arena::Create<Request>(&arena);
  v1::AssessChildResponse* response =
      google::protobuf::Arena::Create<v1::AssessChildResponse>(&arena);
  std::vector<Item> items;
};

ChildrenBatches::ChildrenBatches(Asking asking, const ChildrenTable* table, const History& by_hand)
    : asking_(std::move(asking)),
      view_(asking_.request.view()),
      table_(table),
      by_hand_(&by_hand),
      // Without a column of lengths, each row asks for its own rate.
      by_row_(view_ == Request::VIEW_RISK ||
              (view_ == Request::VIEW_ELONGATION && table != nullptr && !table->HasLengths())) {}

std::size_t ChildrenBatches::size() const {
  if (table_ == nullptr) return 1;
  return by_row_ ? table_->table().rows().size() : table_->size();
}

std::string ChildrenBatches::Heading() const {
  if (asking_.json || table_ == nullptr) return "";
  if (view_ == Request::VIEW_WHOLE) return ChildCsvHeading();
  return view_ == Request::VIEW_RISK ? RiskCsvHeading() : ElongationCsvHeading();
}

void ChildrenBatches::Ask(std::size_t first, std::size_t end, Exchange& exchange) const {
  Request& request = *exchange.request;
  request = asking_.request;
  std::unordered_map<std::size_t, int> places;
  std::map<int, Error> unread;
  for (std::size_t i = first; i < end; ++i) {
    const std::size_t child = table_ != nullptr && by_row_ ? table_->ChildOf(i) : i;
    const auto [place, fresh] = places.try_emplace(child, request.children_size());
    if (fresh) {
      v1::History& history = *request.add_children();
      try {
        ToWire(table_ != nullptr ? table_->HistoryOf(child) : *by_hand_, history);
      } catch (const Error& error) {
        if (!IsRefusal(error.code())) throw;
        unread.emplace(place->second,
                       error);  // It goes empty, so that its refusal names the models.
        history.set_id(table_->IdOf(child));
      }
    }
    Exchange::Item& item = exchange.items.emplace_back(Exchange::Item{.child = place->second});
    v1::History& history = *request.mutable_children(item.child);
    if (table_ != nullptr) {
      const auto rows = table_->RowsOf(child);
      item.row = table_->table().rows()[by_row_ ? i : rows.front()].number();
      item.visit = static_cast<int>(std::ranges::lower_bound(rows, by_row_ ? i : 0) - rows.begin());
    }
    if (!by_row_) continue;
    if (unread.contains(item.child)) {
      item.visit = history.visits_size();
      history.add_visits();
    }
    history.mutable_visits(item.visit)->set_marked(true);
  }
  asking_.answer(request, *exchange.response);
  if (exchange.response->children_size() != request.children_size())
    throw Error(Code::kFailed, "The server left children out.");
  for (const auto& [place, error] : unread) {
    v1::Assessment& reply = *exchange.response->mutable_children(place);
    *reply.mutable_refusal() = ToWire(error);
    for (v1::Risk& risk : *reply.mutable_risks()) *risk.mutable_refusal() = reply.refusal();
    for (v1::Elongation& eye : *reply.mutable_elongations())
      *eye.mutable_refusal() = reply.refusal();
  }
}

void ChildrenBatches::ForEachChild(std::size_t first, std::size_t end,
                                   const std::function<void(const v1::Assessment&)>& use) const {
  Exchange exchange;
  Ask(first, end, exchange);
  std::ranges::for_each(exchange.response->children(), use);
}

void ChildrenBatches::PrintElongation(std::size_t row, const v1::Elongation& reply,
                                      PrintedBatch& printed) const {
  printed.refusals.insert(reply.refusal().reason());
  if (asking_.json) {
    printed.text += JsonLine(reply);
  } else {
    printed.text += table_ != nullptr ? ElongationCsvLines(row, reply) : ElongationText(reply);
  }
}

PrintedBatch ChildrenBatches::Print(std::size_t first, std::size_t end) const {
  Exchange exchange;
  Ask(first, end, exchange);
  PrintedBatch printed;
  std::vector<int> used(exchange.request->children_size());
  for (const auto& [row, child, visit] : exchange.items) {
    const v1::History& history = exchange.request->children(child);
    v1::Assessment& reply = *exchange.response->mutable_children(child);
    if (view_ == Request::VIEW_WHOLE) {
      printed.refusals.insert(reply.refusal().reason());
      printed.text += asking_.json ? JsonLine(reply) : ChildCsvLines(row, reply);
    } else if (view_ == Request::VIEW_RISK) {
      v1::Risk& risk = reply.mutable_risks()->at(used[child]++);
      risk.set_id(reply.id());
      printed.refusals.insert(risk.refusal().reason());
      if (asking_.json) printed.text += JsonLine(risk);
      if (!asking_.json)
        printed.text += table_ != nullptr ? RiskCsvLine(row, risk) : RiskText(risk);
    } else {
      int count = reply.elongations_size();
      if (by_row_)
        count = std::min(count,
                         history.visits(visit).has_od() && history.visits(visit).has_os() ? 2 : 1);
      for (; count > 0; --count) {
        // A refused child has one reply for all of its rows.
        v1::Elongation& eye =
            reply.mutable_elongations()->at(std::min(used[child]++, reply.elongations_size() - 1));
        eye.set_id(reply.id());
        PrintElongation(by_row_ ? row : FirstRowOf(history, eye.eye(), row), eye, printed);
      }
    }
  }
  printed.refusals.erase(v1::Refusal::REASON_UNSPECIFIED);
  return printed;
}

void ChildrenBatches::PrintAll(
    const std::function<void(const PrintedBatch&, std::size_t)>& use) const {
  const std::size_t round_size = kBatch * 8 * UsableCores();
  for (std::size_t done = 0; done < size(); done += round_size) {
    const std::size_t end = std::min(size(), done + round_size);
    std::vector<PrintedBatch> round((end - done + kBatch - 1) / kBatch);
    ParallelFor(round.size(), [&](std::size_t i) {
      round[i] = Print(done + (i * kBatch), std::min(end, done + ((i + 1) * kBatch)));
    });
    if (done == 0) use({.text = Heading()}, 0);
    for (const PrintedBatch& batch : round) use(batch, end);
  }
}

}  // namespace oculax
