#include "cli/program.h"

#include <cstdlib>
#include <iostream>

#include "cli/output/tally.h"
#include "core/error.h"
#include "core/version.h"

// Only LLVM's and Intel's OpenMP runtimes have it.
extern "C" [[gnu::weak]] void kmp_set_defaults(const char* settings);

namespace oculax {
namespace {

int Parse(int argc, char** argv, const std::function<void(CLI::App&)>& add_commands) {
  CLI::App app(
      "Axial length from a fundus photo, and children's myopia risk, growth and forecasts. For "
      "research use.",
      "oculax");
  app.set_version_flag("--version", OCULAX_VERSION);
  app.require_subcommand(1);
  add_commands(app);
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

int RunProgram(int argc, char** argv, const std::function<void(CLI::App&)>& add_commands) try {
  // Idle OpenMP threads would otherwise spin for 200 ms, on cores that decoding needs. Setting the
  // variable would be too late where LibTorch has started the runtime as it loaded.
  if (kmp_set_defaults != nullptr && secure_getenv("KMP_BLOCKTIME") == nullptr)
    kmp_set_defaults("KMP_BLOCKTIME=300us");
  return Parse(argc, argv, add_commands);
} catch (...) {
  const Error error = CurrentError();
  std::cerr << "oculax: " << error.what() << '\n';
  if (error.code() == Code::kUsage) return kExitWrongCall;
  return IsRefusal(error.code()) ? kExitRefused : kExitFailed;
}

}  // namespace oculax
