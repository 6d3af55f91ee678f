#pragma once

// What the commands that train, validate and calibrate share.

#include <filesystem>

#include "cli/options/options.h"
#include "cli/output/outputs.h"
#include "training/fit/site_model.h"

namespace oculax {

void PrintFlow(const CohortFlow& flow);

// A command's model, if it makes one, and the reports beside it.
class StudyFiles {
 public:
  // Fails now, and not hours later, if they cannot be written or would cost a file. `kind` names
  // what is made, such as "fundus model", and `source` is the first of `inputs`.
  StudyFiles(const std::filesystem::path& out, const std::string& kind,
             const std::vector<std::filesystem::path>& inputs, bool overwrite);

  const Output& model() const { return files_.front(); }
  // Also prints the summary.
  void Write(const StudyOutput& output) const;

 private:
  std::vector<Output> files_;
};

// A progress bar that starts afresh with each phase.
ShowProgress TerminalProgress();

void AddLabelOptions(CLI::App& command, std::string& name, std::string& description);
void AddCohortOptions(CLI::App& command, CohortSource& source);
void AddCheckpointOption(CLI::App& command, TrainingRun& run);
// Those of a recipe and its initial weights, which it returns.
std::vector<CLI::Option*> AddFittingOptions(CLI::App& command, FittingOptions& options);

}  // namespace oculax
