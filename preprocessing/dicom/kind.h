#pragma once

// What a DICOM object holds, as far as its tags tell.

#include <string_view>

#include "preprocessing/dicom/dataset.h"

namespace oculax::dicom {

// The Manufacturer of every result, by which one is known if it comes back.
constexpr std::string_view kManufacturer = "oculax";

// Whether cameras store fundus photos in this SOP class.
bool IsPhotoClass(std::string_view sop_class_uid);
bool IsOphthalmicClass(std::string_view sop_class_uid);
// Ophthalmic Axial Measurements.
bool IsLengthClass(std::string_view sop_class_uid);
// That, or Keratometry or Autorefraction Measurements.
bool IsBiometryClass(std::string_view sop_class_uid);
// The class of oculax's reports.
bool IsReportClass(std::string_view sop_class_uid);

// The standard storage class that a file's first bytes name, or nothing. It spares reading the
// rest.
std::string_view StorageClassIn(std::string_view start);

bool IsOwnResult(const Dataset& tags);

struct PriorResult {
  std::string_view photo_uid;
  std::string_view model_sha256;
};
std::optional<PriorResult> AsOwnReport(const Dataset& tags);

// Refuses what the tags show to be anything else. Where they are silent, the pixels decide later.
void RequireColourFundus(const Dataset& tags);

}  // namespace oculax::dicom
