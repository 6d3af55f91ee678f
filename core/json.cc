#include "core/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace oculax {

void ReadJson(std::string_view text, std::string_view what,
              const std::function<void(const Json&)>& read) {
  constexpr int kMaxDepth = 32;  // Copying and printing a value recurse.
  try {
    read(Json::parse(text, [&](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
      if (depth > kMaxDepth)
        throw Error(Code::kFailed, "{} is nested more than {} deep.", what, kMaxDepth);
      return true;
    }));
  } catch (const Json::exception& error) {
    const std::string_view detail = error.what();
    throw Error(Code::kFailed, "{} cannot be read: {}.", what,
                detail.substr(detail.find("] ") + 2, 300));
  }
}

void RequireFormatVersion(const Json& root, int newest) {
  const int version = root.at("format_version");
  if (version < 1 || version > newest) {
    throw Error(Code::kFailed,
                "The file has format version {}, and this oculax reads up to {}. Upgrade oculax.",
                version, newest);
  }
}

Range ToRange(const Json& pair) { return {.low = pair.at(0), .high = pair.at(1)}; }

double Rounded(double value, int decimals) {
  const double scale = std::pow(10.0, decimals);
  return (std::round(value * scale) / scale) + 0.0;
}

}  // namespace oculax
