#include "records/dicom/visits.h"

#include <set>

#include "core/files.h"
#include "core/table/grid.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/recognise.h"
#include "records/dicom/measurements.h"

namespace oculax {
namespace {

std::string Cell(const std::optional<double>& value) {
  return value ? std::format("{}", *value) : "";
}

std::vector<std::string> Cells(const Biometry& biometry, const std::string& id) {
  const Origin& origin = biometry.origin;
  const bool ultrasound =
      std::ranges::count(biometry.eyes, std::optional(LengthSource::kUltrasound),
                         &EyeExam::length_source) > 0;
  std::vector<std::string> cells{id, origin.sex ? (origin.sex == Sex::kMale ? "M" : "F") : "",
                                 IsoDate(*origin.birth_date), IsoDate(*origin.date),
                                 ultrasound ? "ultrasound" : ""};
  for (const EyeExam& eye : biometry.eyes) {
    cells.insert(cells.end(),
                 {Cell(eye.axial_length_mm), Cell(eye.k_mean_d), Cell(eye.refraction.sphere),
                  Cell(eye.refraction.cylinder), Cell(eye.refraction.axis)});
  }
  return cells;
}

// Optical lengths go before ultrasound's. Of several refractions, the most hyperopic has the least
// accommodation in it, as the one after drops has.
void KeepBestReadings(std::vector<Biometry>& day, std::size_t side) {
  const auto eye = [side](Biometry& biometry) -> EyeExam& { return biometry.eyes.at(side); };
  const bool optical = std::ranges::any_of(
      day, [&](Biometry& one) { return eye(one).length_source == LengthSource::kOptical; });
  const Biometry& relaxed =
      *std::ranges::max_element(day, {}, [&](Biometry& one) { return eye(one).refraction.ser; });
  for (Biometry& one : day) {
    if (&one != &relaxed) eye(one).refraction = {};
    if (optical && eye(one).length_source == LengthSource::kUltrasound)
      eye(one).axial_length_mm.reset();
  }
}

bool IsOperated(LensStatus lens) {
  return lens == LensStatus::kImplant || lens == LensStatus::kNone;
}

}  // namespace

void DicomVisits::Add(std::string_view bytes, std::string_view name) try {
  if (!IsDicom(bytes))
    throw Error(Code::kUnsupportedFormat, "It is no DICOM file. Give one table alone.");
  const dicom::File file(bytes);
  if (!dicom::IsBiometryClass(file.tags().Text(DCM_SOPClassUID))) {
    notes_.push_back(std::format("{} was skipped, as it holds no measurements.", name));
    return;
  }
  Biometry biometry = ReadBiometry(file);
  if (!biometry.origin.birth_date) ThrowMissing("PatientBirthDate");
  if (std::ranges::any_of(biometry.lenses, IsOperated)) {
    notes_.push_back(
        std::format("{} shows an eye with an implant or without a lens. The models know no such "
                    "eyes, so all of "
                    "that eye's visits were left out.",
                    name));
  }
  const std::string& uid = biometry.origin.instance_uid;
  by_instance_.emplace(uid.empty() ? Sha256(bytes) : uid, biometry);
} catch (const Error& error) {
  notes_.push_back(std::format("{} was refused. {}", name, error.what()));
  refused_any_ = true;
}

std::string DicomVisits::Csv() const {
  if (by_instance_.empty()) {
    throw Error(Code::kMissingInput,
                "No file holds usable DICOM axial, keratometry or autorefraction measurements. {}",
                notes_.empty() ? "" : notes_.front());
  }
  std::map<std::string, std::set<std::string>> issuers;
  for (const auto& [uid, biometry] : by_instance_) {
    if (!biometry.origin.issuer.empty())
      issuers[biometry.origin.patient_id].insert(biometry.origin.issuer);
  }
  // Not every instrument names the issuer. Where only one is named, the birth dates must still
  // agree.
  std::map<std::pair<std::string, Date>, std::vector<Biometry>> days;
  std::set<std::pair<std::string, std::size_t>> operated;
  for (const auto& [uid, biometry] : by_instance_) {
    const Origin& origin = biometry.origin;
    const std::string id =
        issuers[origin.patient_id].size() > 1 ? origin.QualifiedId() : origin.patient_id;
    days[{id, *origin.date}].push_back(biometry);
    for (const std::size_t side : {0, 1}) {
      if (IsOperated(biometry.lenses.at(side))) operated.emplace(id, side);
    }
  }
  std::vector<std::string> headings{"patient_id", "sex", "birth_date", "date", "length_source"};
  for (const std::string suffix : {"_od", "_os"}) {
    for (const char* name : {"axial_length_mm", "k_mean_d", "sphere", "cylinder", "axis"})
      headings.push_back(name + suffix);
  }
  std::string csv = CsvLine(headings);
  for (auto& [key, day] : days) {
    for (const std::size_t side : {0, 1}) {
      KeepBestReadings(day, side);
      if (!operated.contains({key.first, side})) continue;
      for (Biometry& biometry : day) biometry.eyes.at(side) = {};
    }
    for (const Biometry& biometry : day) csv += CsvLine(Cells(biometry, key.first));
  }
  return csv;
}

}  // namespace oculax
