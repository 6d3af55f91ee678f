#include "core/unicode.h"

#include <unicode/casemap.h>
#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>

namespace oculax {

std::string_view AsUtf8(std::string_view bytes, std::string& storage) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  UErrorCode status = U_ZERO_ERROR;
  std::int32_t mark = 0;
  const char* named = ucnv_detectUnicodeSignature(bytes.begin(), size, &mark, &status);
  u_strFromUTF8(nullptr, 0, nullptr, bytes.begin(), size, &status);
  if (status != U_INVALID_CHAR_FOUND) return bytes.substr(bytes.starts_with("\ufeff") ? mark : 0);
  return icu::UnicodeString(bytes.substr(mark).begin(), size - mark,
                            named != nullptr ? named : "windows-1252")
      .toUTF8String(storage);
}

std::string ToUtf8(std::string_view bytes, const char* encoding) {
  std::string text;
  return icu::UnicodeString(bytes.begin(), static_cast<std::int32_t>(bytes.size()), encoding)
      .toUTF8String(text);
}

std::string Composed(std::string_view text) {
  std::string composed;
  icu::StringByteSink sink(&composed);
  UErrorCode status = U_ZERO_ERROR;
  icu::Normalizer2::getNFCInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  return composed;
}

std::string CaseFolded(std::string_view text) {
  std::string folded;
  icu::StringByteSink sink(&folded);
  UErrorCode status = U_ZERO_ERROR;
  icu::CaseMap::utf8Fold(0, text, sink, nullptr, status);
  return folded;
}

}  // namespace oculax
