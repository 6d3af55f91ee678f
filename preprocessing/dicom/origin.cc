#include "preprocessing/dicom/origin.h"

#include <algorithm>
#include <array>
#include <regex>

#include "core/error.h"
#include "core/text.h"
#include "core/unicode.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/recognise.h"

namespace oculax {
namespace {

constexpr std::size_t kLongestValue = 256;

// By the end of Specific Character Set (PS3.3 C.12.1.1.2). Latin-1 and UTF-8 need no entry.
constexpr auto kEncodings =
    std::to_array<std::pair<std::string_view, const char*>>({{"IR 101", "ISO-8859-2"},
                                                             {"IR 109", "ISO-8859-3"},
                                                             {"IR 110", "ISO-8859-4"},
                                                             {"IR 144", "ISO-8859-5"},
                                                             {"IR 127", "ISO-8859-6"},
                                                             {"IR 126", "ISO-8859-7"},
                                                             {"IR 138", "ISO-8859-8"},
                                                             {"IR 148", "ISO-8859-9"},
                                                             {"IR 203", "ISO-8859-15"},
                                                             {"IR 166", "TIS-620"},
                                                             {"IR 13", "Shift_JIS"},
                                                             {"IR 87", "ISO-2022-JP"},
                                                             {"IR 159", "ISO-2022-JP-1"},
                                                             {"IR 149", "EUC-KR"},
                                                             {"IR 58", "GB2312"},
                                                             {"GB18030", "GB18030"},
                                                             {"GBK", "GBK"}});

// De-identification leaves stand-ins: a birth date in 1901 or before, or one date in every tag.
std::optional<Date> BirthDateIn(const dicom::Dataset& tags) {
  const std::optional<Date> born = DicomDate(tags.Text(DCM_PatientBirthDate));
  return born >= Date(std::chrono::year{1902} / 1 / 1) ? born : std::nullopt;
}

std::optional<Date> AcquisitionDateIn(const dicom::Dataset& tags, std::optional<Date> born) {
  const auto first_of = [&](std::initializer_list<DcmTagKey> choices) -> std::optional<Date> {
    for (const DcmTagKey& tag : choices) {
      if (const std::optional<Date> date = DicomDate(tags.Text(tag)); date > born) return date;
    }
    return std::nullopt;
  };
  if (const auto acquired = first_of({DCM_AcquisitionDateTime, DCM_AcquisitionDate}))
    return acquired;
  // An old object that is imported into a new study keeps its content date. One from before
  // digital cameras is a stand-in, or an unset clock.
  const std::optional<Date> content = first_of({DCM_ContentDate});
  const std::optional<Date> filed = first_of({DCM_StudyDate, DCM_SeriesDate, DCM_ContentDate});
  return content > Date(std::chrono::year{2000} / 1 / 31) ? std::min(content, filed) : filed;
}

std::string_view IssuerIn(const dicom::Dataset& tags) {
  const std::string_view issuer = tags.Text(DCM_IssuerOfPatientID);
  const auto qualifiers = tags.FirstItem(DCM_IssuerOfPatientIDQualifiersSequence);
  return issuer.empty() && qualifiers ? qualifiers->Text(DCM_UniversalEntityID) : issuer;
}

}  // namespace

Origin OriginOf(const dicom::File& file) {
  const dicom::Dataset& tags = file.tags();
  const auto text = [&](const DcmTagKey& tag) {
    return Spelt(tags.Text(tag), tags.Text(DCM_SpecificCharacterSet));
  };
  const std::optional<Date> born = BirthDateIn(tags);
  return {.patient_id = text(DCM_PatientID),
          .issuer = Spelt(IssuerIn(tags), tags.Text(DCM_SpecificCharacterSet)),
          .birth_date = born,
          .sex = ParseSex(tags.Text(DCM_PatientSex)),
          .date = AcquisitionDateIn(tags, born),
          .study_date = DicomDate(tags.Text(DCM_StudyDate)),
          .study_uid = text(DCM_StudyInstanceUID),
          .series_uid = text(DCM_SeriesInstanceUID),
          .instance_uid = text(DCM_SOPInstanceUID),
          .device =
              std::string(Trimmed(text(DCM_Manufacturer) + ' ' + text(DCM_ManufacturerModelName)))};
}

Origin OriginOf(std::string_view bytes) try {
  return IsDicom(bytes) ? OriginOf(dicom::File(bytes)) : Origin{};
} catch (const Error&) {
  return {};  // The estimate's refusal says what is wrong with the file.
}

std::string Spelt(std::string_view value, std::string_view character_set) {
  std::string text(value.substr(0, kLongestValue));
  const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~'; };
  if (std::ranges::all_of(text, is_plain)) return text;
  const auto* set = std::ranges::find_if(
      kEncodings, [&](const auto& one) { return character_set.ends_with(one.first); });
  // These two are announced by escapes that their usual encodings lack.
  if (character_set.ends_with("IR 149") || character_set.ends_with("IR 58"))
    text = std::regex_replace(text, std::regex("\x1b\\$\\)[AC]|\x1b\\(B"), "");
  std::string storage;
  text = Composed(set != kEncodings.end() ? ToUtf8(text, set->second)
                                          : std::string(AsUtf8(text, storage)));
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, '?');
  return text;
}

std::optional<Date> DicomDate(std::string_view text) {
  const bool compact = text.find_first_not_of("0123456789") >= 8;
  return ParseDate(text.substr(0, compact ? 8 : 10), DateOrder::kDayFirst);
}

}  // namespace oculax
