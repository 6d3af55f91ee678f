#pragma once

#include <functional>

#include "cli/commands/commands.h"

namespace oculax {

// Commands that bin/oculax-train runs. It links the trainers and all that they need.
struct TrainingCommand {
  const char* name;
  const char* help;
};
constexpr TrainingCommand kTrain{"train", "Train a model on a cohort"};
constexpr TrainingCommand kValidate{
    "validate", "Score any model on a site's own eyes or children, or run the paper's study"};
constexpr TrainingCommand kCalibrate{
    "calibrate", "Adapt any model to a site, from 50 or more of its eyes or children"};

// All of main(), for either program.
int RunProgram(int argc, char** argv, const std::function<void(CLI::App&)>& add_commands);

}  // namespace oculax
