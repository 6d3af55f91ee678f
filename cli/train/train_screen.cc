#include <iostream>

#include "cli/commands/commands.h"
#include "cli/train/study.h"
#include "core/machine.h"
#include "training/screen/screen_training.h"

namespace oculax {
namespace {

struct TrainOptions {
  ScreenSources sources;
  TrainingRun run;
  std::filesystem::path out;
  bool overwrite = false;
};

void Train(TrainOptions options) {
  RetainFreedMemory(2000 * kMiB);
  const StudyFiles files(options.out, "screen", options.sources.tables, options.overwrite);
  options.run.checkpoint = options.out.string() + ".checkpoint";
  options.run.progress = TerminalProgress();
  const TrainedScreen screen = TrainScreen(options.sources, options.run);
  files.model().Write(screen.safetensors);
  std::cout << screen.scores;
}

}  // namespace

void AddTrainScreen(CLI::App& train) {
  const auto options = std::make_shared<TrainOptions>();
  ScreenSources& sources = options->sources;
  CLI::App& command = *train.add_subcommand(
      "screen", "Train the network that screens photos, and finds the disc and fovea");
  command.footer(
      "Run it again to resume. The build compiles models/screen/weights.safetensors in.\n\n"
      "Example:\n  oculax train screen --cohort odir.csv --cohort palm.csv --cohort idrid.csv "
      "--pictures others/ --out weights.safetensors");
  command
      .add_option("--cohort", sources.tables,
                  "Table of image, with eye or with disc_x, disc_y, fovea_x, fovea_y; repeatable")
      ->required();
  command.add_option("--pictures", sources.pictures, "A folder of pictures that are not retinas")
      ->check(CLI::ExistingDirectory)
      ->required();
  command.add_option("--steps", sources.steps)
      ->check(CLI::Range(8, 1'000'000))
      ->capture_default_str();
  command.add_option("--out", options->out, "The weights to write")->required();
  AddCheckpointOption(command, options->run);
  AddTableOptions(command, sources.table_options);
  AddOverwriteOption(command, options->overwrite);
  command.callback([options] { Train(*options); });
}

}  // namespace oculax
