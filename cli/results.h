#pragma once

#include <google/protobuf/message.h>

#include <string>

#include "cli/commands.h"
#include "oculax/v1/common.pb.h"

namespace oculax {

// Protobuf JSON on one line, with the proto's field names.
std::string JsonLine(const google::protobuf::Message& message);

std::string Describe(const v1::Model& model);
std::string Describe(const v1::Refusal& refusal);

// The exit code of a command that goes on past bad items.
class Tally {
 public:
  void Count(const v1::Refusal& refusal);
  void Add(const Tally& other);
  // Ends the command with 1 if any item failed, or else with 3 if any was refused.
  void Exit() const;

 private:
  ExitCode code_ = kExitDone;
};

}  // namespace oculax
