#include "preprocessing/dicom/origin.h"

#include <format>

#include "core/error.h"
#include "core/text.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/recognise.h"

namespace oculax {
namespace {

constexpr std::size_t kLongestValue = 256;

// De-identification leaves stand-ins: a birth date in 1901 or before, or one date in every tag.
std::optional<Date> BirthDateIn(const dicom::Dataset& tags) {
  const std::optional<Date> born = DicomDate(tags.Text(DCM_PatientBirthDate));
  return born >= Date(std::chrono::year{1902} / 1 / 1) ? born : std::nullopt;
}

std::optional<Date> AcquisitionDateIn(const dicom::Dataset& tags, std::optional<Date> born) {
  for (const DcmTagKey& tag : {DCM_AcquisitionDateTime, DCM_AcquisitionDate, DCM_StudyDate,
                               DCM_SeriesDate, DCM_ContentDate}) {
    if (const std::optional<Date> date = DicomDate(tags.Text(tag)); date > born) return date;
  }
  return std::nullopt;
}

std::string_view IssuerIn(const dicom::Dataset& tags) {
  const std::string_view issuer = tags.Text(DCM_IssuerOfPatientID);
  const auto qualifiers = tags.FirstItem(DCM_IssuerOfPatientIDQualifiersSequence);
  return issuer.empty() && qualifiers ? qualifiers->Text(DCM_UniversalEntityID) : issuer;
}

}  // namespace

Origin OriginOf(const dicom::File& file) {
  const dicom::Dataset& tags = file.tags();
  const auto text = [&](const DcmTagKey& tag) { return Spelt(tags.Text(tag)); };
  const std::optional<Date> born = BirthDateIn(tags);
  return {.patient_id = text(DCM_PatientID),
          .issuer = Spelt(IssuerIn(tags)),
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

std::string Spelt(std::string_view value) {
  std::string spelt;
  for (const unsigned char byte : value.substr(0, kLongestValue)) {
    spelt += byte >= ' ' && byte <= '~' ? std::string(1, static_cast<char>(byte))
                                        : std::format("%{:02X}", byte);
  }
  return spelt;
}

std::optional<Date> DicomDate(std::string_view text) {
  const bool compact = text.find_first_not_of("0123456789") >= 8;
  return ParseDate(text.substr(0, compact ? 8 : 10), DateOrder::kDayFirst);
}

}  // namespace oculax
