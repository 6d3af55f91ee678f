#include "records/dicom/measurements.h"

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"

namespace oculax {
namespace {

using dicom::Dataset;

// Of CID 4231, in SNOMED CT and in the SNOMED RT of older devices, with codes since replaced.
LensStatus LensIn(const Dataset& eye) {
  const std::string_view code = eye.CodeIn(DCM_LensStatusCodeSequence);
  if (IsOneOf(code, {"247049005", "F-035A5", "309649001", "R-2073F"})) return LensStatus::kNatural;
  if (IsOneOf(code, {"24010005", "DA-73410"})) return LensStatus::kNone;
  const bool implant =
      IsOneOf(code, {"309523001", "F-02A48", "95217000", "DA-73460",  // Pseudophakia
                     "397559001", "A-040F7",                          // Phakic IOL
                     "370951003", "F-02087"});                        // Piggyback
  return implant ? LensStatus::kImplant : LensStatus::kUnknown;
}

// Only the length that the instrument or its operator selected counts. The single scans beside it
// include failed ones, and the segments' lengths share its tag.
void ReadLength(const Dataset& eye, std::string_view device, EyeExam& exam) {
  const bool ultrasound = device == "ULTRASOUND";
  if (!ultrasound && device != "OPTICAL")
    throw Error(Code::kInvalidInput, "The biometer's type is neither OPTICAL nor ULTRASOUND.");
  std::vector<Dataset> totals = eye.Items(DCM_UltrasoundSelectedOphthalmicAxialLengthSequence);
  for (const Dataset& selected : eye.Items(DCM_OpticalSelectedOphthalmicAxialLengthSequence))
    std::ranges::move(selected.Items(DCM_SelectedTotalOphthalmicAxialLengthSequence),
                      std::back_inserter(totals));
  for (const Dataset& total : totals) {
    const std::optional<double> mm = total.Float(DCM_OphthalmicAxialLength);
    if (!mm || mm == 0) continue;  // Some instruments write 0 for an eye that failed.
    if (exam.axial_length_mm && exam.axial_length_mm != Rounded(*mm, 4))
      throw Error(Code::kInvalidInput, "The file selects two different lengths for one eye.");
    exam.axial_length_mm = Rounded(*mm, 4);
    exam.length_source = ultrasound ? LengthSource::kUltrasound : LengthSource::kOptical;
  }
}

// From the radii, since instruments turn those into powers with different indices.
std::optional<double> MeanKIn(const Dataset& eye) {
  double sum = 0;
  for (const DcmTagKey& axis :
       {DCM_SteepKeratometricAxisSequence, DCM_FlatKeratometricAxisSequence}) {
    const auto radius = eye.FirstItem(axis).value_or(Dataset()).Float(DCM_RadiusOfCurvature);
    if (!radius) return std::nullopt;
    sum += KOfRadius("The radius of curvature", *radius);
  }
  return Rounded(sum / 2, 4);
}

// The standard leaves the cylinder out where there is no astigmatism.
Refraction RefractionIn(const Dataset& eye) {
  const std::optional<double> sphere = eye.Float(DCM_SpherePower);
  if (!sphere) return {};
  const std::optional<Dataset> cylinder = eye.FirstItem(DCM_CylinderSequence);
  if (!cylinder) return {.sphere = sphere, .cylinder = 0};
  return {.sphere = sphere,
          .cylinder = cylinder->Float(DCM_CylinderPower),
          .axis = cylinder->Float(DCM_CylinderAxis)};
}

}  // namespace

Biometry ReadBiometry(const dicom::File& file) {
  const Dataset& tags = file.tags();
  if (!dicom::IsBiometryClass(tags.Text(DCM_SOPClassUID))) {
    throw Error(Code::kUnsupportedFormat,
                "The DICOM file holds no axial, keratometry or autorefraction measurements.");
  }
  Biometry biometry{.origin = OriginOf(file)};
  const Origin& origin = biometry.origin;
  if (origin.patient_id.empty()) ThrowMissing("PatientID");
  if (!origin.date) ThrowMissing("StudyDate");
  bool any = false;
  for (const std::size_t side : {0, 1}) {
    const auto item = [&](const DcmTagKey& right, const DcmTagKey& left) {
      return tags.FirstItem(side == 0 ? right : left);
    };
    EyeExam& exam = biometry.eyes.at(side);
    if (const auto eye = item(DCM_OphthalmicAxialMeasurementsRightEyeSequence,
                              DCM_OphthalmicAxialMeasurementsLeftEyeSequence)) {
      ReadLength(*eye, tags.Text(DCM_OphthalmicAxialMeasurementsDeviceType), exam);
      biometry.lenses.at(side) = LensIn(*eye);
    }
    if (const auto eye = item(DCM_KeratometryRightEyeSequence, DCM_KeratometryLeftEyeSequence))
      exam.k_mean_d = MeanKIn(*eye);
    if (const auto eye =
            item(DCM_AutorefractionRightEyeSequence, DCM_AutorefractionLeftEyeSequence))
      exam.refraction = RefractionIn(*eye);
    CheckExam(exam, side == 0 ? "_od" : "_os");
    any |= exam.HasBiometry() || exam.refraction.IsGiven();
  }
  if (!any) throw Error(Code::kMissingInput, "The file has no selected result for either eye.");
  return biometry;
}

}  // namespace oculax
