#pragma once

// Whose a DICOM object is, and when and where it was made.

#include <optional>
#include <string>
#include <string_view>

#include "core/date.h"
#include "core/patient.h"
#include "preprocessing/decode/header.h"

namespace oculax {

struct Origin {
  // The ID, followed by its issuer if it has one.
  std::string QualifiedId() const {
    return issuer.empty() ? patient_id : patient_id + '@' + issuer;
  }

  std::string patient_id;  // This, the issuer and the device are as Spelt() gives them.
  std::string issuer;
  std::optional<Date> birth_date;
  std::optional<Sex> sex;
  std::optional<Date> date;  // When it was acquired.
  std::optional<Date> study_date;
  std::string study_uid;
  std::string series_uid;
  std::string instance_uid;
  std::string device;  // Its maker and model.
};

Origin OriginOf(const dicom::File& file);
// Empty unless `bytes` are a DICOM file whose tags can be read.
Origin OriginOf(std::string_view bytes);

// As composed UTF-8 without control characters, so that one ID has one spelling. The character set
// is as DICOM names it. Without one, what is not UTF-8 is taken as Windows-1252.
std::string Spelt(std::string_view value, std::string_view character_set = "");

// A DICOM date, or the date of a date and time.
std::optional<Date> DicomDate(std::string_view text);

}  // namespace oculax
