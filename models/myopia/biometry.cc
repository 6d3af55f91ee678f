#include "models/myopia/biometry.h"

#include "core/error.h"
#include "core/table/columns.h"
#include "core/text.h"

namespace oculax {
namespace {

// A value that would be ordinary in another unit.
struct Slip {
  Range range;
  const char* advice;
};

void CheckUnit(const char* field, std::optional<double> value, Range range, const char* unit,
               const Slip& slip) {
  if (!value) return;
  if (slip.range.Contains(*value))
    throw Error(Code::kInvalidInput, "{} is {}, which looks like {}.", field, *value, slip.advice);
  RequireWithin(field, *value, range, unit);
}

void CheckK(const char* field, std::optional<double> value) {
  CheckUnit(field, value, {.low = 30, .high = 65}, "dioptres",
            {.range = {.low = 5, .high = 11},
             .advice = "a radius in mm. Give dioptres: 337.5 divided by the radius"});
}

}  // namespace

void CheckBiometry(const Biometry& biometry) {
  RequireWithin("age_years", biometry.patient.age_years.value_or(0), kHumanAgeYears, "years");
  CheckK("k_mean_d", biometry.k_mean_d);
  CheckUnit("cct_um", biometry.cct_um, {.low = 300, .high = 900}, "micrometres",
            {.range = {.low = 0.3, .high = 0.9}, .advice = "millimetres. Give micrometres"});
  CheckUnit("wtw_mm", biometry.wtw_mm, {.low = 8, .high = 16}, "mm",
            {.range = {.low = 0.8, .high = 1.6}, .advice = "centimetres. Give millimetres"});
  CheckUnit("acd_mm", biometry.acd_mm, {.low = 1, .high = 6}, "mm",
            {.range = {.low = 1000, .high = 6000}, .advice = "micrometres. Give millimetres"});
}

const std::vector<std::string>& ElongationInputNames() {
  static const std::vector<std::string> names{"age_years", "male",   "ser",
                                              "k_mean_d",  "cct_um", "wtw_mm"};
  return names;
}

std::optional<double> ElongationInput(const Biometry& biometry, const std::string& name) {
  if (name == "age_years") return biometry.patient.age_years;
  if (name == "male")
    return biometry.patient.sex ? std::optional<double>(biometry.patient.sex == Sex::kMale)
                                : std::nullopt;
  if (name == "ser") return biometry.refraction.ser;
  if (name == "k_mean_d") return biometry.k_mean_d;
  if (name == "cct_um") return biometry.cct_um;
  if (name == "wtw_mm") return biometry.wtw_mm;
  throw Error(Code::kFailed, "The model has the unknown input {}.", Quoted(name));
}

void RequireMeasured(double axial_length_mm, std::optional<LengthSource> source) {
  if (Required("A length's source", source) == LengthSource::kPhotoEstimate) {
    throw Error(Code::kNotMeasured,
                "An axial length comes from a photo. Its error is many years of growth, so give a "
                "biometer's measurement.");
  }
  RequireWithin("axial_length_mm", axial_length_mm, kMeasurableLengthMm, "mm");
}

std::vector<Column> BiometryColumns() {
  return Joined({{AgeColumn(Column::kRequired),
                  SexColumn(Column::kRequired),
                  EyeColumn(Column::kOptional),
                  {.name = "k_mean_d", .aliases = {"k_mean", "mean_k", "k", "km", "k_d"}},
                  {.name = "k1_d", .aliases = {"k1", "k_flat", "flat_k", "k_min", "k_min_d"}},
                  {.name = "k2_d", .aliases = {"k2", "k_steep", "steep_k", "k_max", "k_max_d"}},
                  {.name = "cct_um", .aliases = {"cct", "cct_µm", "cct_μm"}},
                  {.name = "wtw_mm", .aliases = {"wtw"}},
                  {.name = "acd_mm", .aliases = {"acd"}},
                  {.name = "length_source", .aliases = {"al_source"}},

                  {.name = "interval_low_mm"}},
                 RefractionColumns(""),
                 ConditionColumns()});
}

Biometry ReadBiometry(const Row& row) {
  Biometry biometry{.patient = {.age_years = row.Number("age"), .sex = row.SexIn("sex")},
                    .refraction = ReadRefraction(row, ""),
                    .conditions = ReadConditions(row),
                    .k_mean_d = row.Dioptres("k_mean_d"),
                    .cct_um = row.Number("cct_um"),
                    .wtw_mm = row.Number("wtw_mm"),
                    .acd_mm = row.Number("acd_mm")};
  const auto flat = row.Dioptres("k1_d");
  const auto steep = row.Dioptres("k2_d");
  CheckK("k1_d", flat);
  CheckK("k2_d", steep);
  if (!biometry.k_mean_d && flat && steep) biometry.k_mean_d = (*flat + *steep) / 2;
  return biometry;
}

LengthSource ReadLengthSource(const Row& row) {
  const std::string source =
      row.Text("length_source").value_or(row.Text("interval_low_mm") ? "photo" : "optical");
  const std::string word = Folded(source);
  if (IsOneOf(word, {"optical", "biometer", "measured"})) return LengthSource::kOptical;
  if (IsOneOf(word, {"ultrasound", "ascan"})) return LengthSource::kUltrasound;
  if (IsOneOf(word, {"photo", "photoestimate", "estimate", "estimated", "fundus", "oculax"}))
    return LengthSource::kPhotoEstimate;
  throw Error(Code::kInvalidInput, "length_source must be optical, ultrasound or photo, but is {}.",
              Quoted(source));
}

}  // namespace oculax
