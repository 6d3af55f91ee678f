#include "training/fundus/cohort.h"

#include "core/table/columns.h"

namespace oculax {

std::vector<CohortEye> ReadCohort(const std::filesystem::path& path, const std::string& target,
                                  Photos photos, const TableOptions& options) {
  const Column length = AxialLengthColumn(Column::kRequired);
  const Table table(
      path,
      {PatientColumn(Column::kRequired), AgeColumn(Column::kRequired), SexColumn(Column::kRequired),
       ImageColumn(photos == Photos::kRequired ? Column::kRequired : Column::kOptional),
       target == length.name ? length : Column{.name = target, .need = Column::kRequired}},
      options);
  std::vector<CohortEye> eyes;
  table.ForEachRow([&](const Row& row) {
    CohortEye eye{.row = row.number(),
                  .patient_id = Required("patient_id", row.Text("patient_id")),
                  .patient = {.age_years = row.Number("age"), .sex = row.SexIn("sex")},
                  .target = row.Number(target)};
    if (eye.patient.age_years)
      RequireWithin("age", *eye.patient.age_years, kHumanAgeYears, "years");
    if (photos == Photos::kRequired)
      eye.photo = table.FileNamed(Required("image", row.Text("image")));
    eyes.push_back(std::move(eye));
  });
  return eyes;
}

}  // namespace oculax
