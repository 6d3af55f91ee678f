#pragma once

// JSON parsers go a letter at a time, which for a photo in base64 adds half to the estimate's time.

#include <string>
#include <string_view>
#include <vector>

namespace oculax {

struct AbridgedJson {
  std::string json;
  std::vector<std::string_view> long_texts;  // Within the whole text.
};

// Puts `stand_in(n)` in place of the n-th long string. It stops at the first escape.
AbridgedJson Abridge(std::string_view whole, std::string (*stand_in)(std::size_t));

}  // namespace oculax
