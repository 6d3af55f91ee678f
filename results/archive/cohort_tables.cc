#include "results/archive/cohort_tables.h"

#include "core/table/grid.h"

namespace oculax {
namespace {

constexpr std::array<std::string_view, kExclusions.names.size()> kCauses{
    "not a colour fundus photo",
    "damaged, or in an unsupported form",
    "no patient ID, date, eye, age or sex",
    "the PACS lists it under another patient than its tags name",
    "one ID has several birth dates or sexes",
    "the eye's lengths are under another issuer of the ID",
    "the eye has no length",
    "no length is near enough in time",
    "the eye's readings disagree",
    "refused by the photo checks",
    "it shows the other eye than its tag says, or its tags differ",
    "the same photo is under another patient or eye"};

}  // namespace

std::string_view Explain(Exclusion exclusion) {
  return kCauses.at(static_cast<std::size_t>(exclusion));
}

TextTable ExclusionFlow(const CohortCounts& counts) {
  TextTable table{{"Cohort flow", "Excluded", "Photos left", "Patients left"},
                  {"Photos read", "", std::to_string(counts.found.photos),
                   std::to_string(counts.found.patients)}};
  for (std::size_t before = counts.found.photos; const auto& [exclusion, left] : counts.steps) {
    table.push_back(
        {std::format("{}: {}", IsConflict(exclusion) ? "Conflict" : "Less", Explain(exclusion)),
         std::to_string(std::exchange(before, left.photos) - left.photos),
         std::to_string(left.photos), std::to_string(left.patients)});
  }
  return table;
}

std::string CohortCsvHeading() {
  return CsvLine({"image", "patient_id", "eye", "age", "sex", "axial_length_mm", "camera",
                  "days_to_length", "length_source", "lens"});
}

std::string CohortCsvLine(const CohortPair& pair, const std::filesystem::path& folder) {
  // With ./ so that no name can start as a formula does.
  const std::filesystem::path image =
      "." / pair.image.lexically_normal().lexically_relative(folder);
  return CsvLine({image.string(), pair.patient, EyeCode(pair.eye),
                  Fixed(*pair.details.age_years, 1), pair.details.sex == Sex::kMale ? "M" : "F",
                  Fixed(pair.length.mm, 3), pair.camera, std::to_string(pair.length.claim.day),
                  pair.length.source == LengthSource::kUltrasound ? "ultrasound" : "optical",
                  kLensStatuses.Of(pair.length.lens)});
}

std::string ConflictCsvHeading() {
  return CsvLine({"patient_id", "instance", "eye", "conflict", "explanation"});
}

std::string ConflictCsvLine(const CohortConflict& conflict) {
  return CsvLine({conflict.patient, conflict.instance, EyeCode(conflict.eye),
                  kExclusions.Of(conflict.cause), std::string(Explain(conflict.cause))});
}

}  // namespace oculax
