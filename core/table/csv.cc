#include <boost/parser/parser.hpp>

#include <algorithm>

#include "core/error.h"
#include "core/table/grid.h"
#include "core/text.h"

namespace oculax {

namespace bp = boost::parser;

void Grid::Add(Line line) {
  cell_count += line.cells.size();
  if (lines.size() >= kMaxTableRows || line.cells.size() > kMaxTableColumns ||
      cell_count > kMaxTableCells) {
    throw Error(Code::kTooLarge, "The table is over the limit of {} rows, {} columns or {} cells.",
                kMaxTableRows, kMaxTableColumns, kMaxTableCells);
  }
  while (!line.cells.empty() && Trimmed(line.cells.back()).empty()) line.cells.pop_back();
  if (!line.cells.empty()) lines.push_back(std::move(line));
}

Grid ParseCsv(std::string_view text, char separator, std::size_t max_lines) {
  const auto ordinary = bp::char_ - bp::lit(separator) - '\r' - '\n';
  const auto quoted = bp::omit[*bp::lit(' ')] >> '"' >>
                      *((bp::char_ - '"') | ('"' >> bp::char_('"'))) >> '"' >>
                      bp::omit[*bp::lit(' ')] >> !ordinary;
  const auto cell = quoted | (!bp::lit('"') >> *ordinary);

  Grid grid;
  Grid::Line line{.number = 1, .cells = {}};
  for (const char* at = text.begin(); grid.lines.size() < max_lines; ++at) {
    if (!bp::prefix_parse(at, text.end(), cell, line.cells.emplace_back())) {
      throw Error(Code::kInvalidInput, "Row {} has a quotation mark that is not closed.",
                  line.number);
    }
    if (at != text.end() && *at == separator && line.cells.size() <= kMaxTableColumns) continue;
    grid.Add(std::exchange(line, {.number = line.number + 1, .cells = {}}));
    if (at == text.end()) break;
    if (std::string_view(at, text.end()).starts_with("\r\n")) ++at;
  }
  return grid;
}

std::string CsvLine(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    const bool formula = Trimmed(cell).find_first_of("=+-@") == 0 && !ParseNumber(cell);
    if (!formula && cell.find_first_of(",;\t\"\r\n") == std::string::npos) {
      line += cell;
      continue;
    }
    line += formula ? "\"'" : "\"";
    for (const char letter : cell) line.append(letter == '"' ? 2 : 1, letter);
    line += '"';
  }
  return line + '\n';
}

}  // namespace oculax
