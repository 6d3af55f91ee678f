#pragma once

// The columns that several commands read, with their usual other headings.

#include "core/table/table.h"

namespace oculax {

inline Column PatientColumn(Column::Need need) {
  return {.name = "patient_id",
          .aliases = {"patient", "id", "child", "child_id", "subject", "subject_id", "mrn"},
          .need = need};
}
inline Column AgeColumn(Column::Need need) {
  return {.name = "age", .aliases = {"age_years", "age_y", "age_yrs"}, .need = need};
}
inline Column SexColumn(Column::Need need) {
  return {.name = "sex", .aliases = {"gender"}, .need = need, .kind = Column::kSex};
}
inline Column EyeColumn(Column::Need need) {
  return {.name = "eye", .aliases = {"laterality", "side"}, .need = need};
}
inline Column ImageColumn(Column::Need need) {
  return {.name = "image", .aliases = {"photo", "file", "filename", "path"}, .need = need};
}
inline Column DateColumn(Column::Need need) {
  return {
      .name = "date", .aliases = {"visit_date", "exam_date"}, .need = need, .kind = Column::kDate};
}
inline Column AxialLengthColumn(Column::Need need) {
  return {.name = "axial_length_mm", .aliases = {"axial_length", "al", "al_mm"}, .need = need};
}

}  // namespace oculax
