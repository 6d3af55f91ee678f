#include <iostream>

#include "cli/commands/commands.h"
#include "cli/train/study.h"
#include "core/machine.h"
#include "training/starter/starter.h"

namespace oculax {
namespace {

struct TrainOptions {
  StarterSources sources;
  TrainingRun run;
  DeviceChoice device = DeviceChoice::kAuto;
  std::filesystem::path out;
  bool overwrite = false;
};

void Train(TrainOptions options) {
  RetainFreedMemory(2000 * kMiB);
  const StarterSources& in = options.sources;
  std::vector inputs{in.recipe, in.ordinary_eyes, in.measured_photos, in.teacher_weights,
                     in.earlier_model};
  inputs.insert(inputs.end(), in.labelled_photos.begin(), in.labelled_photos.end());
  const StudyFiles files(options.out, "starter model", inputs, options.overwrite);
  options.run.device = ChooseDevice(options.device);
  options.run.checkpoint = options.out.string() + ".checkpoint";
  options.run.progress = TerminalProgress();
  const ModelFile model = TrainStarter(options.sources, options.run);
  files.model().Write(model.bytes());
  std::cout << CardJson(model.card(), CardDetail::kForPeople);
}

}  // namespace

void AddTrainStarter(CLI::App& train) {
  const auto options = std::make_shared<TrainOptions>();
  StarterSources& sources = options->sources;
  CLI::App& command = *train.add_subcommand(
      "starter", "Train a starter fundus model on photos labelled by how myopic they are");
  command.footer(
      "Run it again to resume from OUT.checkpoint.\n\nExample:\n"
      "  oculax train starter --recipe models/starter/fundus/recipe.json --cohort odir.csv "
      "--ordinary-eyes biometry.csv --measured papila.csv --out starter.pt");
  command.add_option("--recipe", sources.recipe, "The recipe, as JSON")->required();
  command
      .add_option(
          "--cohort", sources.labelled_photos,
          "Table of image, with patient_id and myopic_fundus, or group and meta_pm; repeatable")
      ->required();
  command
      .add_option("--ordinary-eyes", sources.ordinary_eyes,
                  "Table of patient_id, age, sex, axial_length_mm")
      ->required();
  command.add_option("--measured", sources.measured_photos, "The same with image; only tested on")
      ->required();
  command.add_option("--teacher", sources.teacher_weights,
                     "The teacher's weights as a safetensors file; by default they are downloaded");
  command.add_option("--out", options->out, "The model to write")->required();
  command.add_option("--init", sources.earlier_model,
                     "Go on from this starter, made with the same cohort and seed");
  AddCheckpointOption(command, options->run);
  AddDeviceOption(command, options->device);
  AddTableOptions(command, sources.table_options);
  AddOverwriteOption(command, options->overwrite);
  command.callback([options] { Train(*options); });
}

}  // namespace oculax
