#pragma once

#include <string>
#include <unordered_map>

#include "core/table/table.h"
#include "models/myopia/visit.h"

namespace oculax {

// What the other rows of a table of dated visits say about each row's child.
class VisitHistory {
 public:
  explicit VisitHistory(const Table& table);

  // Sets whether the visit in `row` is the child's first, and whether an earlier one found myopia.
  void Annotate(const Row& row, Visit& visit) const;

 private:
  struct Milestones {
    Date first_visit = Date::max();
    Date first_myopic = Date::max();
  };

  std::unordered_map<std::string, Milestones> children_;
};

}  // namespace oculax
