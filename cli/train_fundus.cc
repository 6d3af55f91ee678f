#include <iostream>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "core/machine.h"
#include "training/fundus/starter.h"

namespace oculax {
namespace {

struct TrainOptions {
  StarterSources sources;
  TrainingRun run;
  DeviceChoice device = DeviceChoice::kAuto;
  std::filesystem::path out;
};

void Train(TrainOptions options) {
  RetainFreedMemory(2000 * kMiB);
  Progress progress;
  options.run.device = ChooseDevice(options.device);
  options.run.checkpoint = options.out.string() + ".checkpoint";
  options.run.on_step = [&](const TrainingProgress& at) {
    progress.Show(at.share_done,
                  std::format("step {} of {}, loss {:.3f}", at.step, at.steps, at.losses.target));
    if (at.step == at.steps) progress.Hide();
  };
  const ModelFile model = TrainStarter(options.sources, options.run);
  WriteFile(options.out, model.bytes());
  std::cout << CardJson(model.card(), CardDetail::kForPeople);
}

}  // namespace

void AddTrainFundus(CLI::App& train) {
  const auto options = std::make_shared<TrainOptions>();
  StarterSources& sources = options->sources;
  CLI::App& command = *train.add_subcommand(
      "starter", "Train a starter fundus model on photos labelled myopic or not");
  command.footer(
      "Run it again to resume from OUT.checkpoint.\n\nExample:\n"
      "  oculax train starter --recipe models/starter/fundus/recipe.json --cohort odir.csv "
      "--ordinary-eyes biometry.csv --measured papila.csv --teacher resnet18.safetensors --out "
      "starter.pt");
  command.add_option("--recipe", sources.recipe, "The recipe, as JSON")->required();
  command
      .add_option("--cohort", sources.labelled_photos,
                  "Table of image, patient_id, age, sex, myopic_fundus")
      ->required();
  command
      .add_option("--ordinary-eyes", sources.ordinary_eyes,
                  "Table of patient_id, age, sex, axial_length_mm")
      ->required();
  command.add_option("--measured", sources.measured_photos, "The same with image; only tested on")
      ->required();
  command.add_option("--teacher", sources.teacher_weights,
                     "The weights of the recipe's teacher, as safetensors");
  command.add_option("--out", options->out, "The model to write")->required();
  command
      .add_option("--checkpoint-seconds", options->run.seconds_between_checkpoints,
                  "Time between checkpoints")
      ->capture_default_str();
  AddDeviceOption(command, options->device);
  AddTableOptions(command, sources.table_options);
  command.callback([options] { Train(*options); });
}

}  // namespace oculax
