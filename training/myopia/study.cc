#include "training/myopia/study.h"

#include <mutex>
#include <nlohmann/json.hpp>

#include "core/machine.h"

namespace oculax {

TextTable FlowTable(const CohortFlow& flow) {
  TextTable table{{"Cohort flow", "Rows", "Patients"}};
  for (const auto& [description, rows, patients] : flow)
    table.push_back({description, std::to_string(rows), std::to_string(patients)});
  return table;
}

Json FlowJson(const CohortFlow& flow) {
  Json steps = Json::array();
  for (const auto& [description, rows, patients] : flow)
    steps.push_back({{"step", description}, {"rows", rows}, {"patients", patients}});
  return steps;
}

std::string StudyOptions::Evidence(std::size_t children, const std::string& accuracy) const {
  return std::format(
      "{}{}Fitted on {} children with cycloplegic refraction. {} Not for patient care.",
      description, description.empty() ? "" : " ", children, accuracy);
}

void RunJobs(std::size_t count, const StudyOptions& options,
             const std::function<void(std::size_t)>& job) {
  std::mutex mutex;
  double finished = 0;
  options.on_progress(0);
  ParallelFor(count, [&](std::size_t i) {
    job(i);
    const std::scoped_lock lock(mutex);
    options.on_progress(++finished / static_cast<double>(count));
  });
}

}  // namespace oculax
