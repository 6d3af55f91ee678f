#pragma once

#include <string>

#include "cli/commands/commands.h"
#include "results/reply_words.h"
#include "server/wire/common.h"

namespace oculax {

// The exit code of a command that goes on past bad items.
class Tally {
 public:
  Tally() = default;
  explicit Tally(ExitCode so_far) : code_(so_far) {}

  ExitCode code() const { return code_; }
  void Count(v1::Refusal::Reason reason);
  void Add(const Tally& other);
  // Ends the command with 1 if any item failed, or else with 3 if any was refused.
  void Exit() const;

 private:
  ExitCode code_ = kExitDone;
};

}  // namespace oculax
