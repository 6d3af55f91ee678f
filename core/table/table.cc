#include "core/table/table.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "core/error.h"
#include "core/files.h"
#include "core/log.h"
#include "core/table/headings.h"
#include "core/text.h"

namespace oculax {
namespace {

bool MeansMissing(std::string_view cell) {
  if (cell.size() > 8 || (!cell.empty() && std::isdigit(cell.back() & 0xFF) != 0)) return false;
  std::string word(cell);
  for (char& letter : word)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return IsOneOf(word,
                 {"",        "#n/a",    "n/a",     "na",     "n.a.",   "---",    "nan",   "null",
                  "\\n",     "-",       "--",      "\u2013", "\u2014", ".",      "?",     "unknown",
                  "missing", "#value!", "#div/0!", "#ref!",  "#num!",  "#name?", "#null!"});
}

// From 1954 to 2064, so that no year, age or id is taken for one.
std::optional<Date> SerialDate(std::string_view cell) {
  const double days = ParseNumber(cell).value_or(0);
  if (days < 20'000 || days > 60'000) return std::nullopt;
  return Date(std::chrono::year{1899} / 12 / 30) + std::chrono::days(static_cast<int>(days));
}

}  // namespace

std::optional<double> ParseDioptres(std::string_view text) {
  if (const auto plain = ParseNumber(text)) return plain;
  if (IsOneOf(Folded(text), {"plano", "pl", "pln", "ds", "sph", "sphere"})) return 0.0;
  const std::size_t unit = text.find_first_of("dD");
  if (unit == std::string_view::npos ||
      !IsOneOf(Folded(text.substr(unit)), {"d", "ds", "dc", "dpt"})) {
    return std::nullopt;
  }
  return ParseNumber(text.substr(0, unit));
}

std::size_t Row::number() const { return table_->grid_[line_].number + table_->rows_left_out_; }

std::string_view Row::Cell(Field column) const {
  if (column.position == Field::kUnsought) column = table_->Find(column.name);
  std::string_view cell = table_->grid_[line_][column.position];
  if (cell.empty()) return cell;
  cell = Trimmed(cell);
  if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1)
    cell.remove_prefix(1);  // CsvLine put it there.
  return MeansMissing(cell) ? "" : cell;
}

template <typename Parse>
auto Row::Parsed(Field column, std::string_view expected, Parse parse) const {
  decltype(parse("")) value;
  if (column.IsAbsent()) return value;
  if (const std::size_t cells = table_->grid_[line_].size(); cells > table_->width_) {
    throw Error(Code::kInvalidInput,
                "The row has {} cells under {} headings. A separator within a cell needs quotes.",
                cells, table_->width_);
  }
  const std::string_view cell = Cell(column);
  if (cell.empty()) return value;
  if (cell == kFormulaWithoutResult) {
    throw Error(Code::kInvalidInput,
                "{} is a formula that has no stored result. Open the workbook, and save it again.",
                column.name);
  }
  value = parse(cell);
  if (!value)
    throw Error(Code::kInvalidInput, "{} must be {}, but is {}.", column.name, expected,
                Quoted(cell));
  return value;
}

std::optional<std::string> Row::Text(Field column) const {
  return Parsed(column, "text",
                [](std::string_view cell) { return std::optional<std::string>(cell); });
}

std::optional<double> Row::Number(Field column) const {
  return Parsed(column, "a number", [&](std::string_view cell) {
    // A cell may repeat the unit that its column's name has.
    if ((cell.ends_with("mm") || cell.ends_with("um")) &&
        column.name.find(std::format("_{}", cell.substr(cell.size() - 2))) !=
            std::string_view::npos)
      cell.remove_suffix(2);
    return ParseNumber(cell);
  });
}

std::optional<double> Row::Dioptres(Field column) const {
  return Parsed(column, "a number of dioptres", ParseDioptres);
}

std::optional<bool> Row::YesNo(Field column) const {
  return Parsed(column, "yes or no", ParseYesNo);
}

std::optional<Sex> Row::SexIn(Field column) const {
  return Parsed(column, "F or M", [&](std::string_view cell) -> std::optional<Sex> {
    const std::optional<double> code = ParseNumber(cell);
    const std::optional<int> male = table_->options_.male_code;
    if (!code || !male) return ParseSex(cell);
    if (*code != 0 && *code != 1 && *code != 2) return std::nullopt;
    return *code == *male ? Sex::kMale : Sex::kFemale;
  });
}

std::optional<Eye> Row::EyeIn(Field column) const { return Parsed(column, "OD or OS", ParseEye); }

std::optional<Date> Row::DateIn(Field column) const {
  return Parsed(column, "a date such as 2024-03-31", [&](std::string_view cell) {
    const auto date = ParseDate(cell, table_->options_.date_order.value_or(DateOrder::kDayFirst));
    return date ? date : SerialDate(cell);
  });
}

Field Table::Find(std::string_view column) const {
  const auto found = positions_.find(column);
  Field field(found == positions_.end() ? column : found->first);
  field.position = found == positions_.end() ? Field::kAbsent : found->second;
  return field;
}

Table::Table(const std::filesystem::path& path, const std::vector<Column>& columns,
             const TableOptions& options)
    : Table(ReadFile(path, kMaxTableBytes), path, columns, options) {
  LogUnread();
}

void Table::LogUnread() const {
  if (!unread_.empty())
    LogWarning("Columns not read: {}. Name one with --column NAME=HEADING.", unread_);
}

Table::Table(std::string_view bytes, std::filesystem::path path, const std::vector<Column>& columns,
             const TableOptions& options, std::size_t rows_left_out)
    : path_(std::move(path)), options_(options), rows_left_out_(rows_left_out) {
  LocatedTable located = LocateTable(bytes, columns, options);
  unread_ = std::move(located.unread);
  grid_ = std::move(located.grid);
  positions_ = std::move(located.positions);
  width_ = located.width;
  const Grid::Line headings = grid_[located.heading_line];
  heading_number_ = headings.number;
  rows_.reserve(grid_.size());
  for (std::size_t i = located.heading_line + 1; i < grid_.size(); ++i) {
    // Pasting exports together repeats the headings.
    if (grid_[i][width_ - 1] != headings[width_ - 1] || grid_[i][0] != headings[0] ||
        grid_[i].Cells() != headings.Cells())
      rows_.emplace_back(*this, i);
  }
  if (rows_.empty()) throw Error(Code::kInvalidInput, "The table has headings but no rows.");
  if (!options_.date_order) SettleDateOrder(columns);
  for (const Column& column : columns) {
    if (column.kind == Column::kSex) CheckSexCoding(column.name);
  }
}

std::unordered_set<std::string_view> Table::DistinctCells(const std::string& column) const {
  std::unordered_set<std::string_view> cells;
  const Field field = Find(column);
  for (std::size_t i = 0; i < grid_.size() && !field.IsAbsent(); ++i) {
    if (grid_[i].number > heading_number_ && grid_[i].size() <= width_)
      cells.insert(grid_[i][field.position]);
  }
  return cells;
}

void Table::SettleDateOrder(const std::vector<Column>& columns) {
  std::map<DateOrder, std::set<std::string_view>> proofs;
  std::set<std::string_view> ambiguous;
  for (const Column& column : columns) {
    if (column.kind != Column::kDate) continue;
    for (const std::string_view cell : DistinctCells(column.name)) {
      const auto day_first = ParseDate(cell, DateOrder::kDayFirst);
      const auto month_first = ParseDate(cell, DateOrder::kMonthFirst);
      if (day_first == month_first) continue;
      const DateOrder order = day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
      (day_first && month_first ? ambiguous : proofs[order]).insert(cell);
    }
  }
  if (proofs.size() == 2) {
    throw Error(Code::kInvalidInput,
                "The dates mix day-first ({}) and month-first ({}). Write them as YYYY-MM-DD.",
                Quoted(*proofs.begin()->second.begin()), Quoted(*proofs.rbegin()->second.begin()));
  }
  // Three dates in five have a day past 12, so a rare one is more likely a slip than a proof.
  const std::size_t proved = proofs.empty() ? 0 : proofs.begin()->second.size();
  if (ambiguous.size() > 6 * proved) {
    throw Error(
        Code::kInvalidInput,
        "The date {} could be day-first or month-first{}. Say which with --date-order dmy or mdy.",
        Quoted(*ambiguous.begin()),
        proved == 0 ? "" : ", and " + Quoted(*proofs.begin()->second.begin()) + " may be a slip");
  }
  if (proved == 0) return;
  options_.date_order = proofs.begin()->first;
  if (proved <= 2 && !ambiguous.empty())
    weak_date_proof_.emplace(*proofs.begin()->second.begin(), *options_.date_order);
}

void Table::CheckSexCoding(const std::string& column) const {
  std::set<double> codes;
  for (const std::string_view cell : DistinctCells(column)) {
    const std::optional<double> code = ParseNumber(cell);
    if (code && (*code == 0 || *code == 1 || *code == 2)) codes.insert(*code);
  }
  if (codes.empty()) return;
  if (!options_.male_code) {
    throw Error(Code::kInvalidInput,
                "{} is coded as numbers. Say which one means male with --male-code.", column);
  }
  codes.erase(*options_.male_code);
  if (codes.size() > 1) {
    throw Error(Code::kInvalidInput,
                "{} has both {} and {} beside the male code, so female is unclear. Write F and M.",
                column, *codes.begin(), *codes.rbegin());
  }
}

std::filesystem::path Table::FileNamed(std::string cell) const {
  std::ranges::replace(cell, '\\', '/');  // Tables made on Windows.
  return path_.parent_path() / cell;
}

void Table::ForEachRow(const std::function<void(const Row&)>& read) const {
  std::map<std::size_t, std::string> problems;
  for (const Row& row : rows_) {
    try {
      read(row);
    } catch (const Error& error) {
      if (!IsRefusal(error.code())) throw;
      problems[row.number()] = error.what();
    }
  }
  if (!problems.empty()) throw Error(Code::kInvalidInput, "{}", Complaint(problems));
}

std::string Table::Complaint(const std::map<std::size_t, std::string>& problems) const {
  constexpr std::size_t kMostListed = 1000;
  std::string text = std::format("{} cannot be used, because of {} of its {} rows:", path_.string(),
                                 problems.size(), rows_.size());
  for (const auto& [number, problem] : problems | std::views::take(kMostListed))
    text += std::format("\n  row {}: {}", number, problem);
  return text + (problems.size() > kMostListed ? "\n  ..." : "");
}

}  // namespace oculax
