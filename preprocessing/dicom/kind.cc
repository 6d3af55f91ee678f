#include "preprocessing/dicom/kind.h"

#include <dcmtk/dcmdata/dcuid.h>

#include <algorithm>
#include <array>
#include <string>

#include "core/error.h"
#include "core/text.h"

namespace oculax::dicom {
namespace {

// Ordinary cameras reach 60 degrees, and wide-field ones start at about 90.
constexpr float kWidestFieldDegrees = 80;

[[noreturn]] void Refuse(Code code, std::string_view what) {
  throw Error(code, "The DICOM file holds {}. Send a colour photo from an ordinary fundus camera.",
              what);
}

// Of CID 4202. Each has its SNOMED CT code, and the SNOMED RT one that older devices send.
bool IsOtherDevice(std::string_view code) {
  return IsOneOf(code, {"397247004", "A-2B201",    // Slit lamp
                        "409903006", "R-1021B",    // External camera
                        "409899004", "R-1021C",    // Specular microscope
                        "102321001", "A-2B210",    // Operating microscope
                        "409902001", "R-1021F",    // Endoscope
                        "397522002", "A-00FCA",    // Keratoscope
                        "420827006", "A-00FF4"});  // Pupillograph
}

// Of CID 4209, likewise.
bool IsFrontOfEye(std::string_view code) {
  return IsOneOf(code, {"18619003", "T-AA110",    // Sclera
                        "28726007", "T-AA200",    // Cornea
                        "41296002", "T-AA500",    // Iris
                        "78076003", "T-AA700",    // Lens
                        "31636006", "T-AA050",    // Anterior chamber
                        "29445007", "T-AA860",    // Conjunctiva
                        "80243003", "T-AA810"});  // Eyelid
}

bool NamesTheEye(std::string_view text) {
  const std::string folded = Folded(text);
  return std::ranges::any_of(
      std::to_array<std::string_view>({"eye", "retin", "fundus", "macula", "fovea", "optic",
                                       "choroid", "ocul", "ophth", "orbit", "head", "auge", "oeil",
                                       "ojo"}),
      [&](std::string_view word) { return folded.find(word) != std::string::npos; });
}

// A colon or an ear drum, through a round lens, can look much like a fundus.
void RequireStudyOfEye(const Dataset& tags) {
  const std::string_view modality = tags.Text(DCM_Modality);
  if (!IsOneOf(Folded(modality), {"", "op", "opt", "opm", "xc", "fs", "ot", "sc"}))
    Refuse(Code::kNotFundus, "a picture of the modality " + QuotedAscii(modality));
  const std::string_view part = tags.Text(DCM_BodyPartExamined);
  if (!IsOneOf(Folded(part), {"", "unknown", "od", "os", "ou"}) && !NamesTheEye(part))
    Refuse(Code::kNotFundus, "a picture of the body part " + QuotedAscii(part));
  const std::optional<Dataset> region = tags.FirstItem(DCM_AnatomicRegionSequence);
  const std::string_view code = tags.CodeIn(DCM_AnatomicRegionSequence);
  if (IsFrontOfEye(code)) Refuse(Code::kNotFundus, "a picture of the front of the eye");
  // The eye, retina, fovea, optic nerve head and choroid; in SNOMED RT, any part of the eye.
  if (code.empty() || code.starts_with("T-AA") ||
      IsOneOf(code, {"81745001", "5665001", "67046006", "81016008", "68703001"}) ||
      NamesTheEye(region->Text(DCM_CodeMeaning)))
    return;
  Refuse(Code::kNotFundus,
         "a picture of the body part " + QuotedAscii(region->Text(DCM_CodeMeaning)));
}

void RequireOrdinaryField(const Dataset& tags) {
  const std::string_view sop_class = tags.Text(DCM_SOPClassUID);
  if (IsOneOf(sop_class, {UID_WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
                          UID_WideFieldOphthalmicPhotography3DCoordinatesImageStorage}) ||
      tags.Float(DCM_HorizontalFieldOfView).value_or(0) > kWidestFieldDegrees) {
    Refuse(Code::kNotFundus, "a wide-field image");
  }
  if (tags.Text(DCM_ImageType, 3) == "MONTAGE") Refuse(Code::kNotFundus, "a montage");
}

void RequireColour(const Dataset& tags) {
  const std::string agent = Folded(tags.Text(DCM_ContrastBolusAgent));
  const std::string test = Folded(tags.Text(DCM_ImageType, 4));
  if (!IsOneOf(agent, {"", "none", "no"}) || !tags.CodeIn(DCM_ContrastBolusAgentSequence).empty() ||
      IsOneOf(test, {"fa", "icg", "icga"})) {
    Refuse(Code::kNotColour, "an angiogram");
  }
  if (IsOneOf(test, {"redfree", "red", "green", "blue", "ir", "infrared", "af", "faf",
                     "autofluorescence"})) {
    Refuse(Code::kNotColour, "an image in one band of light");
  }
  if (tags.Text(DCM_PhotometricInterpretation).starts_with("MONOCHROME"))
    Refuse(Code::kNotColour, "a greyscale image");
  if (tags.Word(DCM_SamplesPerPixelUsed) == 2) Refuse(Code::kNotColour, "a two-colour image");
}

}  // namespace

bool IsOphthalmicClass(std::string_view sop_class_uid) {
  return IsOneOf(sop_class_uid, {UID_OphthalmicPhotography8BitImageStorage,
                                 UID_OphthalmicPhotography16BitImageStorage});
}

bool IsPhotoClass(std::string_view sop_class_uid) {
  return IsOphthalmicClass(sop_class_uid) ||
         IsOneOf(sop_class_uid, {UID_VLPhotographicImageStorage, UID_SecondaryCaptureImageStorage,
                                 UID_MultiframeTrueColorSecondaryCaptureImageStorage});
}

bool IsLengthClass(std::string_view sop_class_uid) {
  return sop_class_uid == UID_OphthalmicAxialMeasurementsStorage;
}

bool IsBiometryClass(std::string_view sop_class_uid) {
  return IsLengthClass(sop_class_uid) ||
         IsOneOf(sop_class_uid,
                 {UID_KeratometryMeasurementsStorage, UID_AutorefractionMeasurementsStorage});
}

bool IsReportClass(std::string_view sop_class_uid) {
  return sop_class_uid == UID_ComprehensiveSRStorage;
}

std::string_view StorageClassIn(std::string_view start) {
  start.remove_prefix(std::min(start.find("1.2.840.10008.5.1.4.1.1."), start.size()));
  const std::size_t end = start.find_first_not_of("0123456789.");
  return end == std::string_view::npos ? "" : start.substr(0, end);
}

std::optional<PriorResult> AsOwnReport(const Dataset& tags) {
  std::optional<Dataset> item = tags;
  for (const DcmTagKey& sequence : {DCM_CurrentRequestedProcedureEvidenceSequence,
                                    DCM_ReferencedSeriesSequence, DCM_ReferencedSOPSequence}) {
    if (item) item = item->FirstItem(sequence);
  }
  const std::optional<Dataset> model = tags.FirstItem(DCM_ContributingEquipmentSequence);
  if (!IsOwnResult(tags) || !item || !model) return std::nullopt;
  return PriorResult{.photo_uid = item->Text(DCM_ReferencedSOPInstanceUID),
                     .model_sha256 = model->Text(DCM_SoftwareVersions)};
}

bool IsOwnResult(const Dataset& tags) { return tags.Text(DCM_Manufacturer) == kManufacturer; }

void RequireColourFundus(const Dataset& tags) {
  if (IsOwnResult(tags)) Refuse(Code::kNotFundus, "one of oculax's own results");
  RequireOrdinaryField(tags);
  if (!IsPhotoClass(tags.Text(DCM_SOPClassUID)))
    Refuse(Code::kNotFundus, "an object of a class other than photography or secondary capture");
  if (IsOtherDevice(tags.CodeIn(DCM_AcquisitionDeviceTypeCodeSequence)))
    Refuse(Code::kNotFundus, "a picture from another kind of device");
  RequireStudyOfEye(tags);
  RequireColour(tags);
}

}  // namespace oculax::dicom
