#include "core/date.h"

#include <array>
#include <cctype>
#include <format>
#include <vector>

#include "core/text.h"

namespace oculax {
namespace {

constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});

struct DateParts {
  std::vector<std::string_view> numbers;
  int named_month = 0;
};

// The first three runs of digits or month names. Other words (weekdays, "th") are passed over.
DateParts Split(std::string_view text) {
  DateParts parts;
  while (!text.empty() && parts.numbers.size() < (parts.named_month > 0 ? 2U : 3U)) {
    const auto first = static_cast<unsigned char>(text.front());
    const bool digits = std::isdigit(first) != 0;
    std::size_t length = 1;
    while (std::isalnum(first) != 0 && length < text.size() &&
           (digits ? std::isdigit(text[length] & 0xFF) : std::isalpha(text[length] & 0xFF)) != 0) {
      ++length;
    }
    const std::string_view run = text.substr(0, length);
    text.remove_prefix(length);
    if (digits && length == 8 && parts.numbers.empty()) {
      parts.numbers = {run.substr(0, 4), run.substr(4, 2), run.substr(6)};
    } else if (digits) {
      if (length > 4 || text.starts_with(':')) return {};
      parts.numbers.push_back(run);
    } else if (length >= 3) {
      for (std::size_t month = 0; month < kMonths.size(); ++month) {
        if (kMonths.at(month).starts_with(Folded(run)))
          parts.named_month = static_cast<int>(month) + 1;
      }
    }
  }
  return parts;
}

}  // namespace

std::optional<Date> ParseDate(std::string_view text, DateOrder order) {
  const auto [numbers, named_month] = Split(text);
  if (numbers.size() != (named_month > 0 ? 2U : 3U)) return std::nullopt;
  const auto number = [&](std::size_t i) { return std::stoi(std::string(numbers[i])); };
  const std::size_t last = numbers.size() - 1;
  const bool year_first = numbers.front().size() == 4;
  int year = number(year_first ? 0 : last);
  int day = number(year_first ? last : 0);
  int month = named_month > 0 ? named_month : number(1);
  if (named_month == 0 && !year_first && order == DateOrder::kMonthFirst) std::swap(day, month);
  if (!year_first && numbers[last].size() == 2) year += year < 69 ? 2000 : 1900;  // As POSIX does.
  if (year < 1900 || year > 2200 || month > 12 || day > 31) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year{year} / month / day;
  return date.ok() ? std::optional<Date>(date) : std::nullopt;
}

std::string IsoDate(Date date) { return std::format("{:%F}", date); }

}  // namespace oculax
