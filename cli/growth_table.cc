#include "cli/growth_table.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/table/columns.h"
#include "core/text.h"

namespace oculax {
namespace {

// Text that names ortho-K in any way must not pass as "other", or its baseline rule would be lost.
std::vector<TreatmentKind> KindsNamed(const std::string& text) {
  const std::string word = Folded(text);
  const auto mentions = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return word.find(part) != std::string::npos; });
  };
  std::vector<TreatmentKind> kinds;
  if (NamesOrthoK(text)) kinds.push_back(TreatmentKind::kOrthoK);
  if (mentions({"atropin"})) kinds.push_back(TreatmentKind::kAtropine);
  if (mentions({"spectacle", "glasses"})) kinds.push_back(TreatmentKind::kSpectacles);
  if (mentions({"contact"})) kinds.push_back(TreatmentKind::kContactLenses);
  if (word == "other") kinds.push_back(TreatmentKind::kOther);
  if (kinds.empty() && !IsOneOf(word, {"none", "no"})) {
    throw Error(Code::kInvalidInput,
                "treatment must name ortho-K, atropine, spectacles, contact lenses, other or none, "
                "but is {}.",
                Quoted(text));
  }
  return kinds;
}

void AddTreatments(const Row& row, std::vector<TreatmentRecord>& treatments) {
  const auto named = row.Text("treatment");
  const Moment start{.date = row.DateIn("treatment_start"),
                     .age_years = row.Number("treatment_start_age")};
  const Moment end{.date = row.DateIn("treatment_end"),
                   .age_years = row.Number("treatment_end_age")};
  if (!named && start.IsSet()) ThrowMissing("treatment, beside its start,");
  for (const TreatmentKind kind : KindsNamed(named.value_or("none"))) {
    // Later rows often repeat a treatment, with or without its start.
    const auto known = std::ranges::find_if(treatments, [&](const TreatmentRecord& other) {
      return other.kind == kind && (!start.IsSet() || (other.start.date == start.date &&
                                                       other.start.age_years == start.age_years));
    });
    if (known == treatments.end()) {
      treatments.push_back({.kind = kind, .start = start, .end = end});
    } else if (end.IsSet()) {
      known->end = end;
    }
  }
}

struct Reading {
  const Row* row;
  Biometry biometry;
  Moment when;

  bool HasRefraction() const { return biometry.refraction.ser || biometry.refraction.sphere; }
};

}  // namespace

std::vector<Column> GrowthColumns() {
  return Joined(
      {BiometryColumns(),
       {PatientColumn(Column::kOptional),
        DateColumn(Column::kOptional),
        AxialLengthColumn(Column::kOptional),
        {.name = "to_age", .aliases = {"to_age_years"}},
        {.name = "al_start", .aliases = {"al_start_mm"}},
        {.name = "al_end", .aliases = {"al_end_mm"}},
        {.name = "treatment_start", .aliases = {"treatment_start_date"}, .kind = Column::kDate},
        {.name = "treatment_end", .aliases = {"treatment_end_date"}, .kind = Column::kDate},
        {.name = "treatment_start_age"},
        {.name = "treatment_end_age"}}});
}

std::vector<EyeRows> GroupByEye(const Table& table) {
  std::vector<EyeRows> eyes;
  std::map<std::pair<std::string, std::optional<Eye>>, std::size_t> places;
  for (const Row& row : table.rows()) {
    const std::string patient_id = row.Label("patient_id");
    std::size_t place = eyes.size();
    if (!patient_id.empty() && table.Has("axial_length_mm")) {
      place = places.try_emplace({patient_id, ParseEye(row.Label("eye"))}, place).first->second;
    }
    if (place == eyes.size()) eyes.push_back({.patient_id = patient_id});
    eyes[place].rows.push_back(&row);
  }
  return eyes;
}

void AddStartAndEnd(ElongationRequest& request, std::optional<double> start_mm,
                    std::optional<double> end_mm, LengthSource source) {
  if (start_mm)
    request.lengths.push_back({.when = {.age_years = request.biometry.patient.age_years},
                               .axial_length_mm = *start_mm,
                               .source = source});
  if (end_mm) {
    request.lengths.push_back(
        {.when = {.age_years = Required("to_age, beside al_end,", request.to_age_years)},
         .axial_length_mm = *end_mm,
         .source = source});
  }
}

ElongationRequest ReadGrowth(const EyeRows& eye) {
  std::vector<Reading> readings;
  for (const Row* row : eye.rows) {
    const Biometry biometry = ReadBiometry(*row);
    row->EyeIn("eye");  // Refuses a spelling that the grouping could not read.
    readings.push_back(
        {.row = row,
         .biometry = biometry,
         .when = {.date = row->DateIn("date"), .age_years = biometry.patient.age_years}});
  }
  const bool dated = std::ranges::all_of(
      readings, [](const Reading& reading) { return reading.when.date.has_value(); });
  std::ranges::stable_sort(readings, [&](const Reading& a, const Reading& b) {
    return dated ? a.when.date < b.when.date : a.when.age_years < b.when.age_years;
  });
  const Reading& baseline = *std::ranges::min_element(readings, {}, [](const Reading& reading) {
    return std::pair(!reading.HasRefraction(), !reading.biometry.conditions.Usable());
  });
  ElongationRequest request{.biometry = baseline.biometry,
                            .date = baseline.when.date,
                            .to_age_years = baseline.row->Number("to_age")};
  AddStartAndEnd(request, baseline.row->Number("al_start"), baseline.row->Number("al_end"),
                 ReadLengthSource(*baseline.row));
  bool ortho_k_worn = false;
  for (const Reading& reading : readings) {
    const Patient& patient = reading.biometry.patient;
    if (patient.sex && request.biometry.patient.sex &&
        patient.sex != request.biometry.patient.sex) {
      throw Error(Code::kInvalidInput, "sex differs between the rows of this patient_id.");
    }
    if (patient.sex) request.biometry.patient.sex = patient.sex;
    if (const auto mm = reading.row->Number("axial_length_mm")) {
      request.lengths.push_back(
          {.when = reading.when, .axial_length_mm = *mm, .source = ReadLengthSource(*reading.row)});
    }
    AddTreatments(*reading.row, request.treatments);
    ortho_k_worn |= reading.biometry.conditions.during_ortho_k;
  }
  if (ortho_k_worn && request.biometry.conditions.Usable() &&
      std::ranges::count(request.treatments, TreatmentKind::kOrthoK, &TreatmentRecord::kind) == 0) {
    throw Error(Code::kMissingInput,
                "A row is marked ortho_k, so treatment and treatment_start are required, to find "
                "the baseline length.");
  }
  return request;
}

}  // namespace oculax
