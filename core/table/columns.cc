#include "core/table/columns.h"

namespace oculax {

Column PatientColumn(Column::Need need) {
  return {.name = "patient_id",
          .aliases = {"patient", "id", "child", "child_id", "subject", "subject_id", "mrn"},
          .need = need};
}
Column AgeColumn(Column::Need need) {
  return {.name = "age", .aliases = {"age_years", "age_y", "age_yrs"}, .need = need};
}
Column SexColumn(Column::Need need) {
  return {.name = "sex", .aliases = {"gender"}, .need = need, .kind = Column::kSex};
}
Column EyeColumn(Column::Need need) {
  return {.name = "eye", .aliases = {"laterality", "side", "od_os"}, .need = need};
}
Column ImageColumn(Column::Need need) {
  return {.name = "image", .aliases = {"photo", "file", "filename", "path"}, .need = need};
}
Column DateColumn(Column::Need need) {
  return {.name = "date",
          .aliases = {"visit_date", "exam_date", "date_of_visit"},
          .need = need,
          .kind = Column::kDate};
}
Column AxialLengthColumn(Column::Need need) {
  return {.name = "axial_length_mm", .aliases = {"axial_length", "al", "al_mm"}, .need = need};
}
Column BirthDateColumn() {
  return {.name = "birth_date",
          .aliases = {"dob", "date_of_birth", "birthday", "born"},
          .kind = Column::kDate};
}
Column LengthSourceColumn() { return {.name = "length_source", .aliases = {"al_source"}}; }
std::vector<std::string> LengthHeadings() {
  return {"axial_length_mm", "axial_length", "al", "axl"};
}

Column EyeMeasureColumn(const std::vector<std::string>& names, const std::string& suffix,
                        const std::string& unit) {
  std::vector<std::string> eyes{""};
  if (suffix == "_od") eyes = {"od", "right", "right_eye", "re", "r"};
  if (suffix == "_os") eyes = {"os", "left", "left_eye", "le", "l"};
  Column column{.name = names.front() + suffix};
  for (const std::string& name : names) {
    for (const std::string& eye : eyes) {
      for (const std::string& heading : {name + eye, eye + name})
        column.aliases.insert(column.aliases.end(), {heading, heading + unit});
    }
  }
  return column;
}

std::vector<Column> Joined(const std::vector<std::vector<Column>>& lists) {
  std::vector<Column> all;
  for (const std::vector<Column>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace oculax
