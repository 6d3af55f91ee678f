#include "core/patient.h"

#include "core/error.h"
#include "core/text.h"

namespace oculax {

std::optional<Sex> ParseSex(std::string_view text) {
  const std::string word = Folded(text);
  if (IsOneOf(word, {"f", "female", "woman", "girl", "w", "女"})) return Sex::kFemale;
  if (IsOneOf(word, {"m", "male", "man", "boy", "男"})) return Sex::kMale;
  return std::nullopt;
}

std::optional<Eye> ParseEye(std::string_view text) {
  const std::string word = Folded(text);
  if (IsOneOf(word, {"od", "r", "re", "right", "righteye", "右", "右眼"})) return Eye::kRight;
  if (IsOneOf(word, {"os", "l", "le", "left", "lefteye", "左", "左眼"})) return Eye::kLeft;
  return std::nullopt;
}

void RequireWithin(std::string_view field, double value, Range range, std::string_view unit) {
  if (range.Contains(value)) return;
  throw Error(Code::kInvalidInput, "{} must be from {} to {} {}, but is {}.", field, range.low,
              range.high, unit, value);
}

void ThrowMissing(std::string_view field) {
  throw Error(Code::kMissingInput, "{} is required.", field);
}

}  // namespace oculax
