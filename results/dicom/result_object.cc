#include "results/dicom/result_object.h"

#include <dcmtk/dcmdata/dcuid.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <limits>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "core/version.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/recognise.h"

namespace oculax {
namespace dicom {
namespace {

constexpr std::string_view kUnicode = "ISO_IR 192";
constexpr std::size_t kLongestCopiedValue = 1024;

struct Copied {
  DcmTagKey tag;
  bool even_if_empty = true;
};

std::vector<Copied> CopiedTags() {
  return {{DCM_SpecificCharacterSet, false},
          {DCM_TimezoneOffsetFromUTC, false},
          {DCM_PatientName},
          {DCM_PatientID},
          {DCM_IssuerOfPatientID, false},
          {DCM_PatientBirthDate},
          {DCM_PatientSex},
          {DCM_StudyInstanceUID},
          {DCM_StudyDate},
          {DCM_StudyTime},
          {DCM_StudyID},
          {DCM_StudyDescription, false},
          {DCM_AccessionNumber},
          {DCM_ReferringPhysicianName}};
}

// As YYYYMMDDHHMMSS at the photo's offset from UTC, such as "+0900", or else in local time.
std::string Now(std::string_view offset) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  if (const double hours_and_minutes = ParseNumber(offset).value_or(INFINITY);
      std::abs(hours_and_minutes) <= 1400) {
    const auto [hours, minutes] = std::div(static_cast<long>(hours_and_minutes), 100L);
    const std::time_t there = now + (60 * ((60 * hours) + minutes));
    gmtime_r(&there, &parts);
  }
  std::array<char, 16> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%d%H%M%S", &parts)};
}

bool IsAscii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

}  // namespace

void PutConcept(DcmItem& item, const DcmTagKey& sequence, const Concept& code) {
  DcmItem& coded = AppendItem(item, sequence);
  Put(coded, DCM_CodeValue, code.value);
  Put(coded, DCM_CodingSchemeDesignator, code.scheme);
  Put(coded, DCM_CodeMeaning, code.meaning);
}

std::string UidFrom(std::string_view seed) {
  std::string hex = Sha256(seed).substr(0, 32);
  hex[12] = '8';  // The version and variant of a UUID of one's own making (RFC 9562).
  hex[16] = '8';
  __uint128_t number = std::stoull(hex.substr(0, 16), nullptr, 16);
  number = (number << 64) | std::stoull(hex.substr(16), nullptr, 16);
  std::string digits;
  for (; number > 0; number /= 10) digits.insert(0, 1, static_cast<char>('0' + (number % 10)));
  return "2.25." + digits;
}

ResultObject::ResultObject(const DicomFinding& finding, const Series& series)
    : source_(finding.photo),
      seed_(std::format("{}\n{}\n{}\n{}\n{}", source().Text(DCM_StudyInstanceUID),
                        source().Text(DCM_SOPInstanceUID), finding.model.sha256,
                        Describe(finding.subject), finding.choices)),
      sop_class_(series.sop_class) {
  SetUpToolkit();
  // A failure must not take the place of an estimate that a corrected resend earns.
  if (!finding.length_mm) seed_ += "\nfailure";
  CopyPatientAndStudy();
  PutEquipment(finding.model);
  Put(tags_, DCM_SOPClassUID, sop_class_);
  Put(tags_, DCM_SOPInstanceUID, Uid(sop_class_));
  Put(tags_, DCM_SeriesInstanceUID, Uid(std::format("series of {}", sop_class_)));
  Put(tags_, DCM_Modality, series.modality);
  Put(tags_, DCM_SeriesNumber, series.number);
  Put(tags_, DCM_InstanceNumber, "1");
  const std::optional<Eye>& eye = finding.subject.eye;
  Put(tags_, DCM_SeriesDescription,
      std::format("{}{}{}", finding.model.validated ? "" : "RESEARCH ", series.description,
                  eye ? std::format(", {} eye", EyeName(*eye)) : ""));
  const std::string now = Now(source().Text(DCM_TimezoneOffsetFromUTC));
  for (const DcmTagKey& date : {DCM_SeriesDate, DCM_ContentDate})
    Put(tags_, date, now.substr(0, 8));
  for (const DcmTagKey& time : {DCM_SeriesTime, DCM_ContentTime}) Put(tags_, time, now.substr(8));
}

// Byte for byte, under the photo's own character set. Nothing is converted, so no name can change,
// not even one whose character set is undeclared or declared wrongly.
void ResultObject::CopyPatientAndStudy() {
  for (const auto& [tag, even_if_empty] : CopiedTags()) {
    const std::string_view value = source().Text(tag);
    if (even_if_empty || !value.empty()) Put(tags_, tag, value);
    // A PACS keeps the first object with a UID, so a corrected patient needs a new one.
    seed_ += std::format("\n{}", value);
  }
  unicode_ = source().Text(DCM_SpecificCharacterSet) == kUnicode;
}

void ResultObject::PutEquipment(const ModelIdentity& model) {
  constexpr std::size_t kLongestName = 64;
  Put(tags_, DCM_Manufacturer, kManufacturer);
  Put(tags_, DCM_ManufacturerModelName, kManufacturer);
  Put(tags_, DCM_SoftwareVersions, OCULAX_VERSION);
  std::string name = model.name.substr(0, kLongestName);
  std::ranges::replace_if(name, [](char c) { return c == '\\' || c < ' ' || c > '~'; }, '?');
  DcmItem& algorithm = AppendItem(tags_, DCM_ContributingEquipmentSequence);
  PutConcept(algorithm, DCM_PurposeOfReferenceCodeSequence,
             {"109102", "DCM", "Processing Equipment"});
  Put(algorithm, DCM_Manufacturer, kManufacturer);
  Put(algorithm, DCM_ManufacturerModelName, name);
  Put(algorithm, DCM_SoftwareVersions, model.sha256);
  Put(algorithm, DCM_DeviceUID, UidFrom(model.sha256));
}

std::string ResultObject::Uid(std::string_view role) const {
  return UidFrom(std::format("{}\n{}", seed_, role));
}

std::string ResultObject::Writable(std::string_view text) const {
  std::string writable;
  for (const char byte : text) {
    if (IsAscii(byte)) {
      writable += byte < ' ' ? ' ' : byte;
    } else if (unicode_) {
      writable += byte;
    } else if ((byte & 0xC0) != 0x80) {
      writable += '?';
    }
  }
  return writable;
}

DcmItem& ResultObject::ReferToSource(DcmItem& item, const DcmTagKey& sequence) const {
  DcmItem& reference = AppendItem(item, sequence);
  Put(reference, DCM_ReferencedSOPClassUID, source().Text(DCM_SOPClassUID));
  Put(reference, DCM_ReferencedSOPInstanceUID, source().Text(DCM_SOPInstanceUID));
  return reference;
}

std::string ResultObject::Encode() {
  std::string file = FileHeading({.sop_class = sop_class_,
                                  .sop_instance = Uid(sop_class_),
                                  .transfer_syntax = UID_LittleEndianExplicitTransferSyntax});
  StringSink sink(file, std::numeric_limits<std::size_t>::max());
  tags_.transferInit();
  Check(tags_.write(sink.stream(), EXS_LittleEndianExplicit, EET_ExplicitLength, nullptr));
  tags_.transferEnd();
  return file;
}

}  // namespace dicom

void RequireDicomSource(const dicom::File* parsed) {
  if (parsed == nullptr) {
    throw Error(Code::kInvalidInput,
                "DICOM results join the study of a DICOM photo, and this photo is not DICOM.");
  }
  const dicom::File& file = *parsed;
  for (const DcmTagKey& tag : {DCM_StudyInstanceUID, DCM_SeriesInstanceUID, DCM_SOPInstanceUID}) {
    const std::string_view uid = file.tags().Text(tag);
    if (uid.empty() || uid.size() > 64) {
      throw Error(
          Code::kMissingInput,
          "The DICOM file lacks a valid study, series or instance UID for results to cite.");
    }
  }
  for (const dicom::Copied& copied : dicom::CopiedTags()) {
    if (file.tags().Text(copied.tag).size() > dicom::kLongestCopiedValue)
      dicom::ThrowDamaged("a patient or study tag is far too long");
  }
}

bool IsOphthalmicDicom(std::string_view photo) {
  return dicom::IsOphthalmicClass(dicom::File(photo).tags().Text(DCM_SOPClassUID));
}

}  // namespace oculax
