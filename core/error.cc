#include "core/error.h"

#include <algorithm>
#include <array>

namespace oculax {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({
    "MISSING_INPUT",
    "INVALID_INPUT",
    "UNSUPPORTED_FORMAT",
    "TRUNCATED",
    "CORRUPT",
    "TOO_LARGE",
    "TOO_SMALL",
    "BLANK",
    "NOT_FUNDUS",
    "NOT_COLOUR",
    "NO_RETINA",
    "NO_DISC",
    "SEVERAL_FIELDS",
    "WRONG_EYE",
    "AGE_OUT_OF_RANGE",
    "IMPLAUSIBLE_ESTIMATE",
    "OUT_OF_RANGE",
    "NOT_CYCLOPLEGIC",
    "ORTHO_K_REFRACTION",
    "NOT_MEASURED",
    "USAGE",
    "NOT_FOUND",
    "UNAUTHENTICATED",
    "OVERLOADED",
    "DEADLINE_EXCEEDED",
    "CANCELLED",
    "UNAVAILABLE",
    "DEVICE_FAULT",
    "FAILED",
});
static_assert(kNames.size() == static_cast<std::size_t>(Code::kFailed) + 1);

}  // namespace

std::string_view CodeName(Code code) { return kNames.at(static_cast<std::size_t>(code)); }

std::optional<Code> CodeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Code>(found - kNames.begin());
}

Error::Error(std::string_view message, std::format_args args, Code code)
    : std::runtime_error(std::vformat(message, args)), code_(code) {}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {Code::kFailed, "{}", error.what()};
  }
}

}  // namespace oculax
