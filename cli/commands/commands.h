#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>

namespace oculax {

enum ExitCode : std::uint8_t {
  kExitDone = 0,
  kExitFailed = 1,
  kExitWrongCall = 2,
  kExitRefused = 3
};

// Each adds a subcommand that runs when it is parsed.
void AddBackfill(CLI::App& app);
void AddBench(CLI::App& app);
void AddCalibrate(CLI::App& app);
void AddChild(CLI::App& app);
void AddCohort(CLI::App& app);
void AddLedger(CLI::App& app);
void AddLoad(CLI::App& app);
void AddElongation(CLI::App& app);
void AddModel(CLI::App& app);
void AddPredict(CLI::App& app);
void AddRisk(CLI::App& app);
void AddServe(CLI::App& app);
void AddSpool(CLI::App& app);
void AddTrainElongation(CLI::App& train);
void AddTrainForecast(CLI::App& train);
void AddTrainRisk(CLI::App& train);
void AddTrainFundus(CLI::App& train);
void AddTrainStarter(CLI::App& train);
void AddTrainScreen(CLI::App& train);
void AddValidate(CLI::App& app);

}  // namespace oculax
