#include "server/http/abridged_json.h"

namespace oculax {

AbridgedJson Abridge(std::string_view whole, std::string (*stand_in)(std::size_t)) {
  constexpr std::size_t kLong = 4096;
  AbridgedJson abridged;
  std::string_view rest = whole;
  for (;;) {
    const std::size_t open = rest.find('"');
    const std::size_t close = rest.find('"', open + 1);
    if (close == std::string_view::npos) break;
    const std::string_view text = rest.substr(open + 1, close - open - 1);
    if (text.find('\\') != std::string_view::npos) break;
    abridged.json += rest.substr(0, text.size() < kLong ? close + 1 : open);
    if (text.size() >= kLong) {
      abridged.json += stand_in(abridged.long_texts.size());
      abridged.long_texts.push_back(text);
    }
    rest.remove_prefix(close + 1);
  }
  abridged.json += rest;
  return abridged;
}

}  // namespace oculax
