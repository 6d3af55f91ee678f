#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "core/patient.h"

namespace oculax {

// Keeps keys in the order written, so that cards and reports read from the top.
using Json = nlohmann::ordered_json;

// Parses `text` and passes it to `read`. Bad syntax, deep nesting, and a key that `read` finds
// missing or mistyped all become one error that starts with `what`.
void ReadJson(std::string_view text, std::string_view what,
              const std::function<void(const Json&)>& read);

// Fails unless the stored file's "format_version" is from 1 to `newest`.
void RequireFormatVersion(const Json& root, int newest);

// From [low, high].
Range ToRange(const Json& pair);

// To the given decimals, for figures that people read.
double Rounded(double value, int decimals);

}  // namespace oculax
