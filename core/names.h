#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace oculax {

// The spellings of an enum's values, in the enum's order.
template <typename Enum, std::size_t Count>
struct Names {
  std::string_view field;
  std::array<std::string_view, Count> names;

  std::string Of(Enum value) const {
    return std::string(names.at(static_cast<std::size_t>(value)));
  }

  std::vector<std::string> All() const { return {names.begin(), names.end()}; }

  Enum Parse(std::string_view name, Code otherwise = Code::kFailed) const {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    std::string choices;
    for (const std::string_view choice : names)
      choices.append(choices.empty() ? "" : ", ").append(choice);
    throw Error(otherwise, "{} must be one of {}, but is {}.", field, choices, Quoted(name));
  }

  // Of a request's field, which may be left empty.
  std::optional<Enum> ParseOptional(std::string_view name) const {
    return name.empty() ? std::nullopt : std::optional(Parse(name, Code::kInvalidInput));
  }
};

}  // namespace oculax
