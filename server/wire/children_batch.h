#pragma once

#include <functional>
#include <set>
#include <string>

#include "oculax/v1/myopia.pb.h"
#include "records/table/children_table.h"

namespace oculax {

struct PrintedBatch {
  std::string text;
  std::set<v1::Refusal::Reason> refusals;
};

// A table's children, or one child given by hand, assessed and printed. An item is a row in the
// views that answer each visit, and otherwise a child. Thread-safe.
class ChildrenBatches {
 public:
  static constexpr std::size_t kBatch = 125;

  struct Asking {
    v1::AssessChildRequest request;  // Without children.
    std::function<void(const v1::AssessChildRequest&, v1::AssessChildResponse&)> answer;
    bool json = false;
  };

  // `table` and `by_hand` must outlive it.
  ChildrenBatches(Asking asking, const ChildrenTable* table, const History& by_hand);

  // The heading, then every batch in order, several at once. Also tells how many items are done.
  void PrintAll(const std::function<void(const PrintedBatch&, std::size_t done)>& use) const;
  std::size_t size() const;
  // In the whole view.
  void ForEachChild(std::size_t first, std::size_t end,
                    const std::function<void(const v1::Assessment&)>& use) const;

 private:
  struct Exchange;

  std::string Heading() const;
  PrintedBatch Print(std::size_t first, std::size_t end) const;
  void Ask(std::size_t first, std::size_t end, Exchange& exchange) const;
  void PrintElongation(std::size_t row, const v1::Elongation& reply, PrintedBatch& printed) const;

  Asking asking_;
  v1::AssessChildRequest::View view_;
  const ChildrenTable* table_;
  const History* by_hand_;
  bool by_row_;
};

}  // namespace oculax
