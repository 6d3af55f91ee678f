#include "cli/program.h"

int main(int argc, char** argv) {
  using namespace oculax;
  return RunProgram(argc, argv, [](CLI::App& app) {
    CLI::App& train = *app.add_subcommand(kTrain.name, kTrain.help)->require_subcommand(1);
    for (const auto add : {AddTrainFundus, AddTrainRisk, AddTrainForecast, AddTrainElongation,
                           AddTrainStarter, AddTrainScreen})
      add(train);
    AddValidate(app);
    AddCalibrate(app);
  });
}
