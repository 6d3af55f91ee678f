#include "cli/commands/commands.h"
#include "cli/train/study.h"
#include "core/machine.h"

namespace oculax {
namespace {

struct TrainOptions {
  FittingOptions fitting;
  ModelLabel label;
  DeviceChoice device = DeviceChoice::kAuto;
  std::filesystem::path out;
  bool overwrite = false;
};

void Train(TrainOptions options) {
  RetainFreedMemory(2000 * kMiB);
  const StudyFiles files(options.out, "fundus model",
                         {options.fitting.cohort.table, options.fitting.init}, options.overwrite);
  if (options.label.name.empty()) options.label.name = options.out.stem();
  TrainingRun& run = options.fitting.run;
  run.device = ChooseDevice(options.device);
  run.checkpoint = options.out.string() + ".checkpoint";
  files.Write(TrainFundus(options.fitting, options.label));
  remove(run.checkpoint);
}

}  // namespace

void AddTrainFundus(CLI::App& train) {
  const auto options = std::make_shared<TrainOptions>();
  CLI::App& command =
      *train.add_subcommand("fundus", "Train, calibrate and test a fundus model on measured eyes");
  command.footer(
      "After a kill, run it again to resume from OUT.checkpoint.\n\nExample:\n"
      "  oculax train fundus --cohort eyes.csv --recipe quick --out site.pt");
  command.add_option("--out", options->out, "The model to write; its report goes beside it")
      ->type_name("FILE")
      ->required();
  AddFittingOptions(command, options->fitting);
  AddLabelOptions(command, options->label.name, options->label.description);
  AddDeviceOption(command, options->device);
  AddOverwriteOption(command, options->overwrite);
  command.callback([options] { Train(*options); });
}

}  // namespace oculax
