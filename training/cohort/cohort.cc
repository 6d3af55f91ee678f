#include "training/cohort/cohort.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/error.h"
#include "core/machine.h"
#include "core/statistics.h"
#include "core/table/columns.h"
#include "core/text.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/origin.h"
#include "preprocessing/dicom/recognise.h"
#include "preprocessing/dicom/subject.h"
#include "training/statistics/folds.h"

namespace oculax {
namespace {

using Problems = std::map<std::size_t, std::string>;  // By row number.

bool AnswersTo(const Column& column, std::string_view heading) {
  const auto same = [&](const std::string& name) { return Folded(name) == Folded(heading); };
  return same(column.name) || std::ranges::any_of(column.aliases, same);
}

// Sets `target` to the column's own name, so that "Age (years)" is known to be the age.
std::vector<Column> ColumnsFor(std::string& target, bool with_photos, bool tagged) {
  const Column::Need need = tagged ? Column::kOptional : Column::kRequired;
  std::vector<Column> columns{PatientColumn(need),
                              AgeColumn(need),
                              SexColumn(need),
                              EyeColumn(Column::kOptional),
                              ImageColumn(with_photos ? Column::kRequired : Column::kOptional),
                              {.name = "camera", .aliases = {"device", "camera_model"}},
                              {.name = "quality", .aliases = {"image_quality", "photo_quality"}}};
  const auto known = std::ranges::find_if(
      columns, [&](const Column& column) { return AnswersTo(column, target); });
  const Column length = AxialLengthColumn(Column::kRequired);
  if (known == columns.end()) {
    columns.push_back(
        AnswersTo(length, target) ? length : Column{.name = target, .need = Column::kRequired});
    target = columns.back().name;
  } else if (known->name == "age") {
    target = known->name;
  } else {
    throw Error(Code::kUsage, "{} cannot be the target.", known->name);
  }
  return columns;
}

// Then the table need not say whose the photos are.
bool NamesDicomPhotos(const CohortSource& source, std::string_view bytes) try {
  TableOptions options = source.options;
  std::erase_if(options.columns, [](const auto& pair) { return pair.first != "image"; });
  const Table table(bytes, source.table, {ImageColumn(Column::kRequired)}, options);
  return std::ranges::any_of(table.rows(), [&](const Row& row) {
    return IsDicom(ReadStart(table.FileNamed(row.Label("image"))));
  });
} catch (const Error&) {
  return false;  // Reading it with all of its columns says why.
}

// As `predict` does, the table overrules the tags.
void CompleteFromTags(CohortEye& eye) {
  if (!IsDicom(ReadStart(eye.photo))) return;
  const std::string bytes = ReadFile(eye.photo, kMaxPhotoBytes);
  const dicom::File file(bytes);
  std::vector<std::string> disagreements;
  const Subject subject = CompleteFromDicom({eye.patient, eye.eye}, file, disagreements);
  const Origin origin = OriginOf(file);
  eye.patient = subject.patient;
  eye.eye = subject.eye;
  if (eye.patient_id.empty() && !origin.patient_id.empty()) eye.patient_id = origin.QualifiedId();
  if (eye.camera.empty()) eye.camera = origin.device;
}

void ReadEye(const Table& table, const Row& row, const std::string& target, CohortEye& eye) {
  eye.patient_id = row.Text("patient_id").value_or("");
  eye.patient = {.age_years = row.Number("age"), .sex = row.SexIn("sex")};
  eye.eye = row.EyeIn("eye");
  eye.target = row.Number(target);
  eye.camera = row.Label("camera");
  eye.high_quality = IsOneOf(Folded(row.Label("quality")), {"high", "highquality", "hq", "good"});
  if (const auto image = row.Text("image")) eye.photo = table.FileNamed(*image);
  if (eye.patient_id.empty() || !eye.patient.age_years || !eye.patient.sex || !eye.eye)
    CompleteFromTags(eye);
  if (eye.patient_id.empty()) ThrowMissing("patient_id");
  if (target == "age") eye.target = eye.patient.age_years;
  if (eye.patient.age_years) RequireWithin("age", *eye.patient.age_years, kHumanAgeYears, "years");
  if (eye.target && target == kLengthTarget)
    RequireWithin(target, *eye.target, kMeasurableLengthMm, "mm");
}

void PreparePhotos(std::vector<CohortEye>& eyes,
                   const std::function<bool(const CohortEye&)>& wanted, const Preparer& prepare,
                   const ShowProgress& progress, Problems& problems) {
  std::mutex mutex;
  std::size_t done = 0;
  ParallelFor(eyes.size(), [&](std::size_t i) {
    CohortEye& eye = eyes[i];
    std::string problem;
    try {
      if (wanted(eye)) {
        if (eye.photo.empty()) ThrowMissing("image");
        const std::string bytes = ReadFile(eye.photo, kMaxPhotoBytes);
        PreparedPhoto photo = prepare(bytes);
        eye.rgb = std::move(photo.rgb);
        eye.crop = photo.crop;
        eye.anatomy = photo.anatomy;
        eye.marks = {MarkOf(bytes),
                     MarkOf({reinterpret_cast<const char*>(eye.rgb.data()), eye.rgb.size()})};
      }
    } catch (const Error& error) {
      problem = error.what();
    }
    const std::scoped_lock lock(mutex);
    if (!problem.empty()) problems.emplace(eye.row, problem);
    ++done;
    progress(static_cast<double>(done) / static_cast<double>(eyes.size()),
             std::format("{} of {} photos checked", done, eyes.size()));
  });
}

// By their pixels, so that a copy in another format is found too. Returns the rows that merely
// repeat an earlier one.
std::set<std::size_t> FindRepeatedPhotos(const std::vector<CohortEye>& eyes, Problems& problems) {
  std::map<std::span<const std::uint8_t>, const CohortEye*,
           decltype([](auto a, auto b) { return std::ranges::lexicographical_compare(a, b); })>
      first_with;
  std::set<std::size_t> repeats;
  for (const CohortEye& eye : eyes) {
    if (eye.rgb.empty()) continue;
    const auto [entry, fresh] = first_with.emplace(eye.rgb, &eye);
    const CohortEye& first = *entry->second;
    if (fresh) continue;
    if (first.patient_id == eye.patient_id && first.target == eye.target) {
      repeats.insert(eye.row);
      continue;
    }
    const char* other =
        first.patient_id == eye.patient_id ? "with another value" : "under another patient";
    problems.emplace(eye.row, std::format("The same photo is in row {}, {}.", first.row, other));
    problems.emplace(first.row, std::format("The same photo is in row {}, {}.", eye.row, other));
  }
  return repeats;
}

void FindMixedUpPatients(const std::vector<CohortEye>& eyes, Problems& problems) {
  std::map<std::string_view, const CohortEye*> first_of;
  for (const CohortEye& eye : eyes) {
    if (!eye.patient.sex) continue;
    const CohortEye& first = *first_of.emplace(eye.patient_id, &eye).first->second;
    if (first.patient.sex != eye.patient.sex)
      problems.emplace(eye.row,
                       std::format("The same patient has the other sex in row {}.", first.row));
  }
}

}  // namespace

Cohort LoadCohort(const CohortSource& source, const Preparer& prepare,
                  const ShowProgress& progress) {
  Cohort cohort{.target = source.target};
  const std::string bytes = ReadFile(source.table, kMaxTableBytes);
  const Table table(bytes, source.table,
                    ColumnsFor(cohort.target, prepare != nullptr, NamesDicomPhotos(source, bytes)),
                    source.options);
  table.LogUnread();
  Problems problems;
  for (const Row& row : table.rows()) {
    try {
      ReadEye(table, row, cohort.target, cohort.eyes.emplace_back(CohortEye{.row = row.number()}));
    } catch (const Error& error) {
      problems[row.number()] = error.what();
    }
  }
  const auto incomplete = [&](const CohortEye& eye) {
    return !eye.target || !eye.patient.age_years || !eye.patient.sex;
  };
  if (prepare) PreparePhotos(cohort.eyes, std::not_fn(incomplete), prepare, progress, problems);
  const std::set<std::size_t> repeats = FindRepeatedPhotos(cohort.eyes, problems);
  FindMixedUpPatients(cohort.eyes, problems);
  if (!problems.empty() && !source.skip_bad_rows) {
    throw Error(Code::kInvalidInput, "{}\nMend them, or leave them out with --skip-bad-rows.",
                table.Complaint(problems));
  }
  cohort.flow.push_back({.description = "In the table",
                         .rows = cohort.eyes.size(),
                         .patients = cohort.PatientCount(cohort.All())});
  cohort.Exclude("Less bad rows and refused photos",
                 [&](const CohortEye& eye) { return problems.contains(eye.row); });
  cohort.Exclude(
      std::format("Less rows that lack the {}",
                  cohort.target == "age" ? "age or sex" : cohort.target + ", age or sex"),
      incomplete);
  cohort.Exclude("Less repeated photos",
                 [&](const CohortEye& eye) { return repeats.contains(eye.row); });
  return cohort;
}

void Cohort::Exclude(const std::string& description,
                     const std::function<bool(const CohortEye&)>& unwanted) {
  if (std::erase_if(eyes, unwanted) > 0)
    flow.push_back(
        {.description = description, .rows = eyes.size(), .patients = PatientCount(All())});
}

void Cohort::ExcludePatientsWith(const std::set<std::string>& fitted_photos) {
  std::set<std::size_t> seen;
  for (const std::size_t i : RowsOfPatientsWith(fitted_photos)) seen.insert(eyes[i].row);
  Exclude("Less patients whom the weights were fitted on",
          [&](const CohortEye& eye) { return seen.contains(eye.row); });
}

Indices Cohort::All() const {
  return Where(eyes.size(), [](std::size_t) { return true; });
}

std::vector<double> Cohort::Targets(const Indices& rows) const {
  std::vector<double> targets(rows.size());
  std::ranges::transform(rows, targets.begin(), [&](std::size_t row) { return *eyes[row].target; });
  return targets;
}

std::vector<double> Cohort::Ages(const Indices& rows) const {
  std::vector<double> ages(rows.size());
  std::ranges::transform(rows, ages.begin(),
                         [&](std::size_t row) { return *eyes[row].patient.age_years; });
  return ages;
}

std::vector<int> Cohort::Patients(const Indices& rows) const {
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(),
                         [&](std::size_t row) { return eyes[row].patient_id; });
  return NumberGroups(names);
}

std::size_t Cohort::PatientCount(const Indices& rows) const {
  return rows.empty() ? 0 : std::ranges::max(Patients(rows)) + 1;
}

Indices Cohort::RowsOfPatientsWith(const std::set<std::string>& marks) const {
  std::set<std::string_view> patients;
  for (const CohortEye& eye : eyes) {
    for (const std::string& mark : eye.marks) {
      if (HoldsMark(marks, mark)) patients.insert(eye.patient_id);
    }
  }
  return Where(eyes.size(), [&](std::size_t i) { return patients.contains(eyes[i].patient_id); });
}

std::vector<Covariate> Cohort::Covariates() const {
  return target == "age" ? std::vector{Covariate::kSex}
                         : std::vector{Covariate::kAge, Covariate::kSex};
}

CovariateCoding CodingOf(const Cohort& cohort, const Indices& rows, std::vector<Covariate> order) {
  const std::vector<double> ages = cohort.Ages(rows);
  const double spread = StandardDeviation(ages);
  return {.order = std::move(order),
          .age_mean_years = Mean(ages),
          .age_sd_years = spread > 1e-6 ? spread : 1};
}

}  // namespace oculax
