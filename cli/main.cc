#include <cstdlib>
#include <iostream>

#include "cli/commands/commands.h"
#include "cli/output/tally.h"
#include "core/error.h"
#include "core/version.h"

// Only LLVM's and Intel's OpenMP runtimes have it.
extern "C" [[gnu::weak]] void kmp_set_defaults(const char* settings);

namespace oculax {
namespace {

int Run(int argc, char** argv) {
  CLI::App app(
      "Axial length from a fundus photo, and children's myopia risk, growth and forecasts. For "
      "research use.",
      "oculax");
  app.set_version_flag("--version", OCULAX_VERSION);
  app.require_subcommand(1);
  AddServe(app);
  AddPredict(app);
  AddChild(app);
  AddRisk(app);
  AddElongation(app);
  CLI::App& train =
      *app.add_subcommand("train", "Train a model on a cohort")->require_subcommand(1);
  AddTrainFundus(train);
  AddTrainRisk(train);
  AddTrainForecast(train);
  AddTrainElongation(train);
  AddTrainStarter(train);
  AddTrainScreen(train);
  AddValidate(app);
  AddCalibrate(app);
  AddCohort(app);
  AddBackfill(app);
  AddLedger(app);
  AddModel(app);
  AddSpool(app);
  AddBench(app);
  AddLoad(app);
  try {
    app.parse(argc, argv);
    Tally().Exit();
  } catch (const CLI::RuntimeError& done) {  // A command's way to set the exit code.
    return done.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitDone : kExitWrongCall;
  }

  return kExitDone;
}

}  // namespace
}  // namespace oculax

int main(int argc, char** argv) {
  // Idle OpenMP threads would otherwise spin for 200 ms, on cores that decoding needs. Setting the
  // variable here would be too late: LibTorch starts the runtime as it loads.
  if (kmp_set_defaults != nullptr && secure_getenv("KMP_BLOCKTIME") == nullptr)
    kmp_set_defaults("KMP_BLOCKTIME=300us");
  try {
    return oculax::Run(argc, argv);
  } catch (...) {
    const oculax::Error error = oculax::CurrentError();
    std::cerr << "oculax: " << error.what() << '\n';
    if (error.code() == oculax::Code::kUsage) return oculax::kExitWrongCall;
    return oculax::IsRefusal(error.code()) ? oculax::kExitRefused : oculax::kExitFailed;
  }
}
