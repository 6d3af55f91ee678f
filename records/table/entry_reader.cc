#include "records/table/entry_reader.h"

#include "core/table/columns.h"
#include "core/text.h"

namespace oculax {
namespace {

// In the order of Measures() and of PlainColumns().
enum Measure : std::uint8_t {
  kSer,
  kSphere,
  kCylinder,
  kAxis,
  kPrescription,
  kLength,
  kStartLength,
  kEndLength,
  kKMean,
  kK1,
  kK2,
  kRadius,
  kRadius1,
  kRadius2,
  kCct,
  kWtw,
  kAcd,
  kAcuity
};
enum Plain : std::uint8_t {
  kAge,
  kAgeMonths,
  kSex,
  kBirthDate,
  kDate,
  kEye,
  kPopulation,
  kToAge,
  kDrops,
  kOrthoK,
  kFirstVisit,
  kSource,
  kPhotoInterval,
  kTreatment,
  kStartDate,
  kStartAge,
  kEndDate,
  kEndAge
};

// Each one's names, and the unit that may follow them.
const std::vector<std::pair<std::vector<std::string>, std::string>>& Measures() {
  static const std::vector<std::pair<std::vector<std::string>, std::string>> measures{
      {{"ser", "se", "spherical_equivalent", "spheq"}, "d"},
      {{"sphere", "sph"}, "d"},
      {{"cylinder", "cyl"}, "d"},
      {{"axis"}, "deg"},
      {{"refraction", "rx", "prescription"}, "d"},
      {LengthHeadings(), "mm"},
      {{"al_start"}, "mm"},
      {{"al_end"}, "mm"},
      {{"k_mean_d", "k_mean", "mean_k", "k", "km"}, "d"},
      {{"k1_d", "k1", "k_flat", "flat_k", "k_min"}, "d"},
      {{"k2_d", "k2", "k_steep", "steep_k", "k_max"}, "d"},
      {{"radius_mm", "corneal_radius", "cr", "mean_radius", "k_mm", "km_mm", "k_mean_mm",
        "mean_k_mm"},
       "mm"},
      {{"r1_mm", "r1", "k1_mm", "radius_1", "corneal_radius_1", "flat_radius"}, "mm"},
      {{"r2_mm", "r2", "k2_mm", "radius_2", "corneal_radius_2", "steep_radius"}, "mm"},
      {{"cct_um", "cct", "cct_µm", "cct_μm"}, "um"},
      {{"wtw_mm", "wtw"}, "mm"},
      {{"acd_mm", "acd"}, "mm"},
      {{"acuity", "va", "visual_acuity"}, ""}};
  return measures;
}

std::vector<Column> PlainColumns() {
  return {AgeColumn(Column::kOptional),
          {.name = "age_months", .aliases = {"age_in_months", "age_mo"}},
          SexColumn(Column::kOptional),
          BirthDateColumn(),
          DateColumn(Column::kOptional),
          EyeColumn(Column::kOptional),
          {.name = "population"},
          {.name = "to_age", .aliases = {"to_age_years"}},
          {.name = "cycloplegic", .aliases = {"cycloplegia", "drops", "cyclo"}},
          {.name = "ortho_k", .aliases = {"during_ortho_k", "orthokeratology"}},
          {.name = "first_visit"},
          LengthSourceColumn(),
          {.name = "interval_low_mm"},
          {.name = "treatment"},
          {.name = "treatment_start", .aliases = {"treatment_start_date"}, .kind = Column::kDate},
          {.name = "treatment_start_age"},
          {.name = "treatment_end", .aliases = {"treatment_end_date"}, .kind = Column::kDate},
          {.name = "treatment_end_age"}};
}

Refraction RefractionIn(const Row& row, const std::vector<Field>& fields) {
  for (const Measure measure : {kPrescription, kSphere, kSer}) {
    if (const auto written = ParsePrescription(row.Label(fields[measure]))) {
      Refraction whole = *written;
      if (measure != kSer) whole.ser = row.Dioptres(fields[kSer]);
      return whole;
    }
  }
  Refraction eye{.ser = row.Dioptres(fields[kSer]),
                 .sphere = row.Dioptres(fields[kSphere]),
                 .cylinder = row.Dioptres(fields[kCylinder]),
                 .axis = row.Number(fields[kAxis])};
  if (!eye.IsGiven()) eye.ser = row.Dioptres(fields[kPrescription]);
  return eye;
}

std::optional<double> MeanKIn(const Row& row, const std::vector<Field>& fields) {
  const auto power = [&](Measure dioptres, Measure radius) {
    std::optional<double> k = row.Dioptres(fields[dioptres]);
    if (const auto mm = row.Number(fields[radius]); mm && !k)
      k = KOfRadius(fields[radius].name, *mm);
    CheckK(fields[dioptres].name, k);
    return k;
  };
  const std::optional<double> mean = power(kKMean, kRadius);
  const std::optional<double> flat = power(kK1, kRadius1);
  const std::optional<double> steep = power(kK2, kRadius2);
  return !mean && flat && steep ? (*flat + *steep) / 2 : mean;
}

// A table's lengths are a biometer's unless it says otherwise, or has a photo estimate's interval.
LengthSource SourceIn(const Row& row, const std::vector<Field>& fields) {
  return ParseLengthSource(
      row.Text(fields[kSource]).value_or(row.Text(fields[kPhotoInterval]) ? "photo" : "optical"));
}

std::optional<Population> PopulationIn(const Row& row, Field field) {
  const std::optional<std::string> text = row.Text(field);
  if (!text) return std::nullopt;
  if (IsOneOf(Folded(*text), {"eastasia", "eastasian"})) return Population::kEastAsia;
  if (IsOneOf(Folded(*text), {"western", "west"})) return Population::kWestern;
  throw Error(Code::kInvalidInput, "population must be east-asia or western, but is {}.",
              Quoted(*text));
}

template <typename T>
void Settle(std::optional<T>& known, const std::optional<T>& given, std::string_view field) {
  if (known && given && known != given)
    throw Error(Code::kInvalidInput, "{} differs between the rows of one patient_id.", field);
  if (given) known = given;
}

// Adds the columns that name no eye to the named eye's own.
void Complete(std::optional<EyeExam>& named, const EyeExam& unnamed) {
  if (!named) named.emplace();
  if (!named->refraction.IsGiven()) named->refraction = unnamed.refraction;
  if (!named->length_source) named->length_source = unnamed.length_source;
  for (const auto value :
       {&EyeExam::acuity_logmar, &EyeExam::axial_length_mm, &EyeExam::end_length_mm,
        &EyeExam::k_mean_d, &EyeExam::cct_um, &EyeExam::wtw_mm, &EyeExam::acd_mm}) {
    if (!(*named.*value)) *named.*value = unnamed.*value;
  }
}

}  // namespace

std::vector<Column> ChildColumns(const ChildColumnOptions& options) {
  // REDCap's record_id often stands beside a patient_id.
  std::vector<Column> columns =
      Joined({{PatientColumn(Column::kOptional), {.name = "record_id"}}, PlainColumns()});
  for (const char* suffix : {"", "_od", "_os"}) {
    for (const auto& [names, unit] : Measures()) {
      if (options.read_acuity || names.front() != "acuity")
        columns.push_back(EyeMeasureColumn(names, suffix, unit));
    }
  }
  const std::array<std::vector<std::string>, kHistoryFlags.size()> other_headings{
      {{"obstetrical_history"},
       {},
       {"ophthalmology_history", "ocular_history"},
       {"medication_sensitivity"},
       {"slit_lamp"},
       {}}};
  for (std::size_t i = 0; i < kHistoryFlags.size(); ++i)
    columns.push_back({.name = kHistoryFlags.at(i), .aliases = other_headings.at(i)});
  for (const std::string& name : options.extra_inputs)
    columns.push_back({.name = name, .kind = Column::kSitesOwn});
  return columns;
}

EntryReader::EntryReader(const Table& table, ChildColumnOptions options)
    : options_(std::move(options)) {
  const auto find = [&](const std::string& name) {
    return table.Find(table.Has(name) ? std::string_view(name) : "");
  };
  for (const Column& column : PlainColumns()) fields_.push_back(find(column.name));
  for (std::size_t eye = 0; eye < eyes_.size(); ++eye) {
    for (const auto& [names, unit] : Measures())
      has_eye_.at(eye) |=
          !eyes_.at(eye).emplace_back(find(names.front() + kEyeSuffixes.at(eye))).IsAbsent();
  }
  for (const char* name : kHistoryFlags) flags_.push_back(find(name));
  for (const std::string& name : options_.extra_inputs) {
    if (table.Has(name)) extras_.push_back(find(name));
  }
  if (fields_[kAge].IsAbsent() && fields_[kAgeMonths].IsAbsent() &&
      (fields_[kBirthDate].IsAbsent() || fields_[kDate].IsAbsent())) {
    throw Error(Code::kMissingInput,
                "The table has no column for age, nor birth_date and date. Name one with --column "
                "NAME=HEADING.{}",
                table.unread().empty() ? "" : " Columns not read: " + table.unread() + ".");
  }
}

bool EntryReader::HasLengths() const {
  return std::ranges::any_of(eyes_,
                             [](const EyeFields& fields) { return !fields[kLength].IsAbsent(); });
}

EyeExam EntryReader::ExamIn(const Row& row, const EyeFields& fields) const {
  EyeExam exam{.refraction = RefractionIn(row, fields),
               .axial_length_mm = row.Number(fields[kLength]),
               .end_length_mm = row.Number(fields[kEndLength]),
               .k_mean_d = MeanKIn(row, fields),
               .cct_um = row.Number(fields[kCct]),
               .wtw_mm = row.Number(fields[kWtw]),
               .acd_mm = row.Number(fields[kAcd])};
  if (!exam.axial_length_mm) exam.axial_length_mm = row.Number(fields[kStartLength]);
  if (exam.axial_length_mm || exam.end_length_mm) exam.length_source = SourceIn(row, fields_);
  if (const auto acuity = row.Text(fields[kAcuity]))
    exam.acuity_logmar = ToLogMar(fields[kAcuity].name, *acuity, options_.acuity);
  return exam;
}

void EntryReader::AddExams(const Row& row, Entry& entry) const {
  for (std::size_t eye = 0; eye < eyes_.size(); ++eye) {
    if (!has_eye_.at(eye)) continue;
    const EyeExam exam = ExamIn(row, eyes_.at(eye));
    if (exam.refraction.IsGiven() || exam.HasBiometry() || exam.acuity_logmar)
      entry.eyes.at(eye) = exam;
  }
  const bool both =
      IsOneOf(Folded(row.Label(fields_[kEye])), {"ou", "both"}) && !entry.eyes[kUnnamedEye];
  std::optional<Eye> side = both ? std::nullopt : row.EyeIn(fields_[kEye]);
  // A study of right eyes may say so in one heading only.
  if (fields_[kEye].IsAbsent() && has_eye_[0] != has_eye_[1])
    side = has_eye_[0] ? Eye::kRight : Eye::kLeft;
  if (!side) return;
  Complete(entry.eyes.at(static_cast<std::size_t>(*side)),
           std::exchange(entry.eyes[kUnnamedEye], std::nullopt).value_or(EyeExam()));
}

void EntryReader::Add(const Row& row, History& history) const try {
  Settle(history.sex, row.SexIn(fields_[kSex]), "sex");
  Settle(history.birth_date, row.DateIn(fields_[kBirthDate]), "birth_date");
  Settle(history.population, PopulationIn(row, fields_[kPopulation]), "population");
  Entry& entry = history.entries.emplace_back();
  entry.row = row.number();
  entry.when = {.date = row.DateIn(fields_[kDate]), .age_years = row.Number(fields_[kAge])};
  if (const auto months = row.Number(fields_[kAgeMonths]); months && !entry.when.age_years) {
    entry.when.age_years = *months / 12;
    history.exact_ages = true;
  }
  entry.to_age_years = row.Number(fields_[kToAge]);
  entry.cycloplegic = row.YesNo(fields_[kDrops]);
  entry.during_ortho_k = row.YesNo(fields_[kOrthoK]);
  entry.treatment = row.Text(fields_[kTreatment]).value_or("");
  entry.treatment_start = {.date = row.DateIn(fields_[kStartDate]),
                           .age_years = row.Number(fields_[kStartAge])};
  entry.treatment_end = {.date = row.DateIn(fields_[kEndDate]),
                         .age_years = row.Number(fields_[kEndAge])};
  AddExams(row, entry);
  entry.background.first_visit = row.YesNo(fields_[kFirstVisit]);
  for (std::size_t i = 0; i < flags_.size(); ++i)
    entry.background.flags.at(i) = row.YesNo(flags_[i]);
  for (const Field& field : extras_) {
    std::optional<double> value = ParseNumber(row.Label(field));
    if (!value) value = row.YesNo(field);
    if (value) entry.background.extra_inputs.emplace(field.name, *value);
  }
} catch (const Error& error) {
  throw IsRefusal(error.code()) ? InRow(row.number(), error) : error;
}

}  // namespace oculax
