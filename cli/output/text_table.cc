#include "cli/output/text_table.h"

#include <unistd.h>
#include <algorithm>
#include <format>
#include <iostream>

namespace oculax {

void PrintTable(const TextTable& table) {
  // In letters, not the bytes of UTF-8.
  const auto width = [](const std::string& cell) {
    return std::ranges::count_if(cell, [](char byte) { return (byte & 0xC0) != 0x80; });
  };
  std::vector<std::ptrdiff_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width(row[i]));
  }
  if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K";
  for (const auto& row : table) {
    std::cout << std::format("{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i)
      std::cout << std::format("  {:>{}}", row[i], widths[i]);
    std::cout << '\n';
  }
  std::cout << '\n' << std::flush;
}

}  // namespace oculax
