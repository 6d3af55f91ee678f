#include "cli/output/tally.h"

#include <iostream>

#include "core/error.h"

namespace oculax {

void Tally::Count(v1::Refusal::Reason reason) {
  if (reason == v1::Refusal::REASON_UNSPECIFIED || code_ == kExitFailed) return;
  const std::optional<Code> code = CodeNamed(v1::Refusal::Reason_Name(reason));
  code_ = IsRefusal(code.value_or(Code::kFailed)) ? kExitRefused : kExitFailed;
}

void Tally::Add(const Tally& other) {
  if (code_ != kExitFailed && other.code_ != kExitDone) code_ = other.code_;
}

void Tally::Exit() const {
  if (!std::cout.flush()) throw Error(Code::kFailed, "The output could not be written.");
  if (code_ != kExitDone) throw CLI::RuntimeError(code_);
}

}  // namespace oculax
