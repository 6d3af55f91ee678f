#include "training/myopia/risk_cohort.h"

#include <algorithm>
#include <cmath>

#include "core/table/columns.h"
#include "training/myopia/follow_up.h"

namespace oculax {
namespace {

constexpr std::chrono::days kCarryLimit{92};

struct Record {
  Date date;
  Visit visit;
  bool carried = false;  // Its refraction is an earlier visit's.
  std::optional<bool> outcome;

  bool Myopic() const { return visit.LowerSer().value_or(0) <= kMyopiaD; }
};
using History = std::vector<Record>;

std::vector<VisitInput> RecipeInputs(const RiskTrainingOptions& options) {
  const bool paper = options.study.recipe == Recipe::kPaper;
  std::vector<std::string> names{"age", "male"};
  if (!paper) names.emplace_back("ser_more_myopic_eye");
  const auto per_eye = paper ? std::vector{"sphere", "cylinder", "axis", "acuity"}
                             : std::vector{"ser", "cylinder", "j0", "j45", "acuity"};
  for (const std::string measure : per_eye) {
    for (const char* suffix : kEyeSuffixes) names.push_back(measure + suffix);
  }
  names.insert(names.end(), kFindingNames.begin(), kFindingNames.end());
  std::vector<VisitInput> inputs(names.begin(), names.end());
  for (const std::string& name : options.visits.extra_inputs) {
    if (!inputs.emplace_back(name).is_extra())
      throw Error(Code::kUsage, "--extra-input {} is a built-in input.", name);
  }
  return inputs;
}

std::vector<double> InputsOf(const Visit& visit, const std::vector<VisitInput>& inputs) {
  std::vector<double> row(inputs.size());
  std::ranges::transform(inputs, row.begin(), [&](const VisitInput& read) { return read(visit); });
  return row;
}

bool SameValues(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(
      a, b, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

// By patient, then by date, so that the order of the rows changes nothing.
std::vector<History> ReadHistories(const RiskTrainingOptions& options,
                                   const std::vector<VisitInput>& inputs) {
  const bool by_visits = options.outcome_column.empty();
  const Table table(
      options.study.cohort,
      Joined({{PatientColumn(Column::kRequired),
               by_visits ? DateColumn(Column::kRequired)
                         : Column{.name = options.outcome_column, .need = Column::kRequired}},
              VisitColumns(options.visits)}),
      options.study.table);
  std::map<std::string, std::map<Date, Record>> by_patient;
  table.ForEachRow([&](const Row& row) {
    Record record{.date = by_visits ? Required("date", row.DateIn("date")) : Date(),
                  .visit = ReadVisit(row, options.visits),
                  .outcome = row.YesNo(options.outcome_column)};
    CheckVisit(record.visit);
    for (std::size_t eye = 0; eye < 2; ++eye) {
      record.visit.eyes.at(eye).refraction =
          Normalised(record.visit.eyes.at(eye).refraction, kEyeSuffixes.at(eye));
    }
    auto& visits = by_patient[Required("patient_id", row.Text("patient_id"))];
    if (!visits.empty()) {
      const Record& other = visits.begin()->second;
      RequireSamePatient(
          record.visit.patient, other.visit.patient,
          by_visits ? std::optional(YearsBetween(other.date, record.date)) : std::nullopt);
    }
    const auto [kept, fresh] = visits.try_emplace(record.date, record);
    // Refraction before and after drops often stands in two rows of one day.
    if (fresh || !record.visit.conditions.Usable()) return;
    if (!kept->second.visit.conditions.Usable()) kept->second = record;
    if (!SameValues(InputsOf(kept->second.visit, inputs), InputsOf(record.visit, inputs)) ||
        kept->second.outcome != record.outcome) {
      throw Error(Code::kInvalidInput, "An earlier row has this patient_id{}, with other values.",
                  by_visits ? " and date" : "");
    }
  });
  std::vector<History> histories;
  for (auto& [patient, visits] : by_patient) {
    History& history = histories.emplace_back();
    for (auto& [date, record] : visits) history.push_back(std::move(record));
  }
  return histories;
}

// From the last measured refraction, never from one that was itself carried.
void CarryRefractionForward(History& history) {
  for (Record& record : history) record.carried = !record.visit.LowerSer();
  for (std::size_t eye = 0; eye < 2; ++eye) {
    const Record* measured = nullptr;
    for (Record& record : history) {
      Refraction& now = record.visit.eyes.at(eye).refraction;
      if (now.ser) {
        measured = &record;
      } else if (measured != nullptr && record.date - measured->date <= kCarryLimit) {
        const Refraction& before = measured->visit.eyes.at(eye).refraction;
        record.carried &= !now.sphere;
        now =
            now.sphere && before.cylinder
                ? Normalised(
                      {.sphere = now.sphere, .cylinder = before.cylinder, .axis = before.axis}, "")
                : before;
      }
    }
  }
}

class Selection {
 public:
  explicit Selection(std::vector<History> histories) : histories_(std::move(histories)) {
    Step("In the table, less repeated rows", [](History&) {});
  }

  // Applies `edit` to each patient's visits, drops the patients left with none, and counts the
  // rest.
  void Step(std::string description, const std::function<void(History&)>& edit) {
    std::ranges::for_each(histories_, edit);
    std::erase_if(histories_, [](const History& history) { return history.empty(); });
    FlowStep& step = flow.emplace_back(
        FlowStep{.description = std::move(description), .patients = histories_.size()});
    for (const History& history : histories_) step.rows += history.size();
  }

  const std::vector<History>& histories() const { return histories_; }

  CohortFlow flow;

 private:
  std::vector<History> histories_;
};

void SelectOnsetCohort(Selection& selection) {
  selection.Step("Two or more visits", [](History& history) {
    if (history.size() < 2) history.clear();
  });
  selection.Step("Not myopic at the first visit", [](History& history) {
    if (history.front().Myopic()) history.clear();
  });
  selection.Step("Up to the first myopic visit, which is only an outcome", [](History& history) {
    const auto onset = std::ranges::find_if(history, &Record::Myopic);
    if (onset != history.end()) history.erase(onset + 1, history.end());
  });
}

std::map<Horizon, RiskData> LabelByVisits(const std::vector<History>& histories,
                                          const std::vector<VisitInput>& inputs, Recipe recipe) {
  std::map<Horizon, RiskData> data{
      {Horizon::kEver, {}}, {Horizon::kNextVisit, {}}, {Horizon::kOneYear, {}}};
  RiskData awaiting_year;
  std::vector<FollowUp> follow_ups;
  for (int patient = 0; patient < std::ssize(histories); ++patient) {
    const History& history = histories[patient];
    const bool onset = history.back().Myopic();
    // A carried refraction is no evidence that the child was still clear, though the paper takes it
    // so.
    const auto observed = [&](const Record& record) {
      return recipe == Recipe::kPaper || !record.carried;
    };
    const Record& last_clear =
        *std::find_if(history.rbegin() + (onset ? 1 : 0), history.rend(), observed);
    for (auto visit = history.begin(); visit != history.end() - (onset ? 1 : 0); ++visit) {
      const auto days_to = [&](const Record& later) {
        return static_cast<int>((later.date - visit->date).count());
      };
      const auto next = std::find_if(visit + 1, history.end(), observed);
      if (next == history.end()) continue;
      const std::vector<double> row = InputsOf(visit->visit, inputs);
      if (visit == history.begin()) data[Horizon::kEver].Append(row, onset ? 1 : 0, 1, patient);
      data[Horizon::kNextVisit].Append(row, next->Myopic() ? 1 : 0, 1, patient);
      if (recipe == Recipe::kDefault) {
        awaiting_year.Append(row, 0, 0, patient);
        follow_ups.push_back(
            {.last_clear = std::max(0, days_to(last_clear)),
             .first_myopic = onset ? std::optional(days_to(history.back())) : std::nullopt});
      } else if (days_to(*next) < kDaysInYear) {
        data[Horizon::kOneYear].Append(row, onset && days_to(history.back()) < kDaysInYear ? 1 : 0,
                                       1, patient);
      }
    }
  }
  const std::vector<OneYearWeights> outcomes = WeighOneYearOutcomes(follow_ups);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    for (const double label : {0, 1}) {
      const double weight = label == 1 ? outcomes[i].onset : outcomes[i].clear;
      if (weight > 0)
        data[Horizon::kOneYear].Append(awaiting_year.inputs[i], label, weight,
                                       awaiting_year.patients[i]);
    }
  }
  return data;
}

// Leaves out the inputs that the table lacks, that never vary, or that repeat an earlier one.
std::vector<VisitInput> Informative(const std::vector<VisitInput>& inputs,
                                    const std::vector<History>& histories) {
  Matrix all{.columns = inputs.size()};
  for (const History& history : histories) {
    for (const Record& record : history) all.Append(InputsOf(record.visit, inputs));
  }
  Indices kept{0};
  for (std::size_t column = 1; column < inputs.size(); ++column) {
    std::vector<double> values = all.Column(column);
    if (std::ranges::any_of(
            kept, [&](std::size_t earlier) { return SameValues(all.Column(earlier), values); }))
      continue;
    std::erase_if(values, [](double value) { return std::isnan(value); });
    if (std::ranges::adjacent_find(values, std::not_equal_to{}) != values.end())
      kept.push_back(column);
  }
  return Pick(inputs, kept);
}

}  // namespace

RiskCohort BuildRiskCohort(const RiskTrainingOptions& options) {
  const bool by_visits = options.outcome_column.empty();
  if (by_visits ? std::ranges::count(options.horizons, Horizon::kFiveYears) > 0
                : options.horizons.size() != 1) {
    throw Error(
        Code::kUsage,
        "--outcome needs exactly one --horizon, and the horizon five_years needs --outcome.");
  }
  std::vector<VisitInput> inputs = RecipeInputs(options);
  Selection selection(ReadHistories(options, inputs));
  selection.Step("With drops and outside ortho-K wear, as the models need", [](History& history) {
    std::erase_if(history, [](const Record& record) { return !record.visit.conditions.Usable(); });
  });
  selection.Step("With sphere and cylinder or SER, at most three months old", [](History& history) {
    CarryRefractionForward(history);
    // A sphere without its cylinder may be myopic, so the other eye cannot stand in for it.
    const auto half_measured = [](const EyeExam& eye) {
      return eye.refraction.sphere && !eye.refraction.ser;
    };
    std::erase_if(history, [&](const Record& record) {
      return !record.visit.LowerSer() || std::ranges::any_of(record.visit.eyes, half_measured);
    });
  });
  if (by_visits) {
    SelectOnsetCohort(selection);
  } else {
    selection.Step("With an outcome", [](History& history) {
      std::erase_if(history, [](const Record& record) { return !record.outcome; });
    });
  }
  inputs = Informative(inputs, selection.histories());

  RiskCohort cohort{.flow = selection.flow};
  for (const VisitInput& input : inputs) cohort.input_names.push_back(input.name());
  if (by_visits) {
    cohort.horizons = LabelByVisits(selection.histories(), inputs, options.study.recipe);
    std::erase_if(cohort.horizons, [&](const auto& entry) {
      return !options.horizons.empty() && std::ranges::count(options.horizons, entry.first) == 0;
    });
    return cohort;
  }
  RiskData& data = cohort.horizons[options.horizons.front()];
  for (const History& history : selection.histories()) {
    data.Append(InputsOf(history.front().visit, inputs), history.front().outcome == true ? 1 : 0, 1,
                static_cast<int>(data.size()));
  }
  return cohort;
}

}  // namespace oculax
