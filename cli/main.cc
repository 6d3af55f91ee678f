#include <unistd.h>

#include <filesystem>

#include "cli/program.h"
#include "core/error.h"

namespace oculax {
namespace {

// Becomes the other program, with the same arguments.
void AddTrainingCommands(CLI::App& app, char** argv) {
  for (const auto& [name, help] : {kTrain, kValidate, kCalibrate}) {
    app.add_subcommand(name, help)->preparse_callback([argv](std::size_t /*arguments*/) {
      const auto trainer =
          std::filesystem::canonical("/proc/self/exe").replace_filename("oculax-train");
      execv(trainer.c_str(), argv);
      throw Error(Code::kFailed,
                  "This command needs {}, which a serving-only install lacks. Use a full install, "
                  "or in a checkout run `make build`.",
                  trainer.string());
    });
  }
}

}  // namespace
}  // namespace oculax

int main(int argc, char** argv) {
  using namespace oculax;
  return RunProgram(argc, argv, [argv](CLI::App& app) {
    for (const auto add : {AddServe, AddPredict, AddChild, AddRisk, AddElongation}) add(app);
    AddTrainingCommands(app, argv);
    for (const auto add :
         {AddCohort, AddBackfill, AddLedger, AddModel, AddSpool, AddBench, AddLoad})
      add(app);
  });
}
