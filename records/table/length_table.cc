#include "records/table/length_table.h"

#include "core/table/columns.h"
#include "core/table/table_parts.h"
#include "records/history.h"

namespace oculax {
namespace {

std::vector<Column> LengthColumns() {
  std::vector<Column> columns{PatientColumn(Column::kRequired),
                              DateColumn(Column::kRequired),
                              EyeColumn(Column::kOptional),
                              BirthDateColumn(),
                              SexColumn(Column::kOptional),
                              LengthSourceColumn(),
                              {.name = "issuer", .aliases = {"issuer_of_patient_id"}}};
  columns[0].aliases.emplace_back("pat_id");
  columns[1].aliases.insert(columns[1].aliases.end(),
                            {"study_date", "acquisition_date", "measurement_date"});
  for (const char* suffix : kEyeSuffixes)
    columns.push_back(EyeMeasureColumn(LengthHeadings(), suffix, "mm"));
  return columns;
}

Biometry BiometryIn(const Row& row) {
  Biometry biometry{.origin = {.patient_id = Spelt(Required("patient_id", row.Text("patient_id"))),
                               .issuer = Spelt(row.Label("issuer")),
                               .birth_date = row.DateIn("birth_date"),
                               .sex = row.SexIn("sex"),
                               .date = Required("date", row.DateIn("date"))}};
  // A year of two digits was read as this century's.
  if (std::optional<Date>& born = biometry.origin.birth_date; born > biometry.origin.date)
    born = std::chrono::year_month_day(*born) - std::chrono::years(100);
  auto& [right, left] = biometry.eyes;
  right.axial_length_mm = row.Number("axial_length_mm_od");
  left.axial_length_mm = row.Number("axial_length_mm_os");
  if (const std::optional<double> mm = row.Number("axial_length_mm"))
    (Required("eye", row.EyeIn("eye")) == Eye::kRight ? right : left).axial_length_mm = mm;
  const LengthSource source = ParseLengthSource(row.Text("length_source").value_or("optical"));
  if (source == LengthSource::kPhotoEstimate)
    throw Error(Code::kInvalidInput, "The length is an estimate from a photo, not a measurement.");
  for (const std::size_t side : {0, 1}) {
    biometry.eyes.at(side).length_source = source;
    CheckExam(biometry.eyes.at(side), kEyeSuffixes.at(side));
  }
  return biometry;
}

}  // namespace

std::size_t ReadLengthTable(const std::filesystem::path& path, const TableOptions& options,
                            bool skip_bad_rows, const std::function<void(const Biometry&)>& use) {
  std::size_t skipped = 0;
  bool first = true;
  ForEachPart(path, LengthColumns(), options, [&](const Table& table) {
    if (std::exchange(first, false)) table.LogUnread();
    const auto has = [&](const char* suffix) {
      return table.Has(std::string("axial_length_mm") + suffix);
    };
    if (std::ranges::none_of(kEyeSuffixes, has)) {
      throw Error(
          Code::kMissingInput,
          "{} has no column for axial_length_mm, or for axial_length_mm_od and _os. Name one "
          "with --column NAME=HEADING.",
          path.string());
    }
    std::map<std::size_t, std::string> problems;
    for (const Row& row : table.rows()) {
      try {
        use(BiometryIn(row));
      } catch (const Error& error) {
        if (!IsRefusal(error.code())) throw;
        problems.emplace(row.number(), error.what());
      }
    }
    if (!problems.empty() && !skip_bad_rows) {
      throw Error(Code::kInvalidInput, "{}\nMend them, or leave them out with --skip-bad-rows.",
                  table.Complaint(problems));
    }
    skipped += problems.size();
  });
  return skipped;
}

}  // namespace oculax
