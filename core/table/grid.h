#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace oculax {

constexpr std::size_t kMaxTableRows = 2'000'000;
constexpr std::size_t kMaxTableColumns = 2'000;
constexpr std::size_t kMaxTableCells = 40'000'000;

// A file's cells as text, before any meaning is given to them. Rows may differ in length.
struct Grid {
  struct Line {
    std::size_t number = 0;  // As a spreadsheet shows it, from 1.
    std::vector<std::string> cells;
  };

  // Keeps the line unless it is empty, and refuses a table past the limits above.
  void Add(Line line);

  std::vector<Line> lines;
  std::size_t cell_count = 0;
};

// RFC 4180 with any line ending. Stops after `max_lines` lines that are not empty.
Grid ParseCsv(std::string_view text, char separator, std::size_t max_lines = kMaxTableRows + 1);

struct Sheet {
  std::string name;
  Grid grid;
};

// The visible sheets. Cells formatted as dates become YYYY-MM-DD; formulas give their last value.
std::vector<Sheet> ParseXlsx(std::string_view bytes);

// One CSV line in which no cell can run as a spreadsheet formula.
std::string CsvLine(const std::vector<std::string>& cells);

}  // namespace oculax
