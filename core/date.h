#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/names.h"

namespace oculax {

using Date = std::chrono::sys_days;

enum class DateOrder : std::uint8_t { kDayFirst, kMonthFirst };
constexpr Names<DateOrder, 2> kDateOrders{.field = "date_order", .names = {"dmy", "mdy"}};

// Reads 2024-03-01, 20240301, 1 Mar 2024, March 1st, 2024 and 01/03/2024, with any time of day
// after it ignored. `order` decides only the last kind.
std::optional<Date> ParseDate(std::string_view text, DateOrder order);

std::string IsoDate(Date date);

inline double YearsBetween(Date from, Date to) {
  return static_cast<double>((to - from).count()) / 365.25;
}

}  // namespace oculax
