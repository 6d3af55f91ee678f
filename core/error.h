#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace oculax {

enum class Code : std::uint8_t {
  // Refusals: the input gets no answer, and sending it again will not help.
  kMissingInput,
  kInvalidInput,
  kUnsupportedFormat,
  kTruncated,
  kCorrupt,
  kTooLarge,
  kTooSmall,
  kBlank,
  kNotFundus,
  kNotColour,
  kNoRetina,
  kNoDisc,
  kSeveralFields,
  kWrongEye,
  kAgeOutOfRange,
  kImplausibleEstimate,
  kOutOfRange,
  kNotCycloplegic,
  kOrthoKRefraction,
  kNotMeasured,
  // Failures of the call, the service or the machine.
  kUsage,
  kNotFound,
  kUnauthenticated,
  kOverloaded,
  kDeadlineExceeded,
  kCancelled,
  kUnavailable,
  kDeviceFault,
  kFailed,
};

constexpr bool IsRefusal(Code code) { return code < Code::kUsage; }

// The spelling on the wire, such as "NOT_FUNDUS".
std::string_view CodeName(Code code);
std::optional<Code> CodeNamed(std::string_view name);

// The one error type. Its message is a sentence for the caller; it may quote the caller's input,
// so servers log the code alone.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(Code code, std::format_string<const Args&...> message, const Args&... args)
      : Error(message.get(), std::make_format_args(args...), code) {}

  Code code() const { return code_; }

 private:
  Error(std::string_view message, std::format_args args, Code code);

  Code code_;
};

// For use in a catch block: the exception in flight, with foreign ones becoming kFailed.
Error CurrentError();

}  // namespace oculax
