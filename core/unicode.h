#pragma once

#include <string>
#include <string_view>

namespace oculax {

// A text file as a spreadsheet saves it: in the encoding that its byte-order mark names, or else
// UTF-8 if it is valid as that, or else Windows-1252. The result points into `bytes` or `storage`.
std::string_view AsUtf8(std::string_view bytes, std::string& storage);

// From an encoding that ICU knows by this name.
std::string ToUtf8(std::string_view bytes, const char* encoding);

// Unicode's form C, in which one letter has one spelling.
std::string Composed(std::string_view text);

std::string CaseFolded(std::string_view text);

}  // namespace oculax
