#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/myopia/risk_model.h"
#include "training/myopia/risk_data.h"
#include "training/myopia/study.h"

namespace oculax {

struct RiskTrainingOptions {
  StudyOptions study{.folds = 10};
  VisitTableOptions visits;
  int repeats = 1;
  // Trees learn to tell SMOTE's made-up rows from real ones, and then rank noise as important. So
  // only the paper's recipe uses it unasked.
  std::optional<bool> smote;
  bool UsesSmote() const { return smote.value_or(study.recipe == Recipe::kPaper); }
  // For a table of one visit a child, whose outcome is a yes/no column and not later visits.
  std::string outcome_column;
  // Those to train; by default, all that visits support. One, with an outcome column.
  std::vector<Horizon> horizons;
};

struct RiskCohort {
  CohortFlow flow;
  std::vector<std::string> input_names;  // Age is first.
  std::map<Horizon, RiskData> horizons;
};

RiskCohort BuildRiskCohort(const RiskTrainingOptions& options);

}  // namespace oculax
