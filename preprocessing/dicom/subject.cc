#include "preprocessing/dicom/subject.h"

#include <charconv>
#include <cmath>
#include <format>

#include "core/date.h"
#include "core/error.h"
#include "core/text.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/origin.h"

namespace oculax {
namespace {

using dicom::Dataset;
using Warnings = std::vector<std::string>;

// Either age may be in completed years.
bool AgesDiffer(double a, double b) { return std::abs(a - b) > 1.01; }

std::optional<double> IfHuman(double years) {
  return kHumanAgeYears.Contains(years) ? std::optional(years) : std::nullopt;
}

bool IsNewYearsDay(const std::optional<Date>& date) {
  const std::chrono::year_month_day day(date.value_or(Date()));
  return date && day == day.year() / 1 / 1;
}

std::optional<double> AgeFromDates(const Origin& origin) {
  if (!origin.birth_date || !origin.date) return std::nullopt;
  return IfHuman(YearsBetween(*origin.birth_date, *origin.date));
}

// "042Y", "018M", "006W", "010D", and the bare "42" that some cameras write. Zero is a stand-in.
std::optional<double> ParseAge(std::string_view text) {
  int count = 0;
  const auto [stop, problem] = std::from_chars(text.begin(), text.end(), count);
  if (problem != std::errc{} || count == 0) return std::nullopt;
  const std::string_view unit = Trimmed({stop, text.end()});
  if (IsOneOf(unit, {"", "Y", "y"})) return IfHuman(count);
  if (unit == "M") return IfHuman(count / 12.0);
  if (unit == "W") return IfHuman(count * 7.0 / 365.25);
  if (unit == "D") return IfHuman(count / 365.25);
  return std::nullopt;
}

std::optional<double> AgeIn(const dicom::File& file, Warnings& warnings) {
  const Origin origin = OriginOf(file);
  const std::optional<double> dated = AgeFromDates(origin);
  const std::optional<double> stated = ParseAge(file.tags().Text(DCM_PatientAge));
  if (!dated || !stated || !AgesDiffer(*dated, *stated)) return dated ? dated : stated;
  const bool stand_in = IsNewYearsDay(origin.birth_date);
  warnings.push_back(std::format(
      "The DICOM dates give an age of {:.1f} years, but PatientAge says {:.1f}. {}", *dated,
      *stated,
      stand_in ? "PatientAge counts, since 1 January is a usual stand-in." : "The dates count."));
  return stand_in ? stated : dated;
}

std::optional<Eye> EyeIn(const Dataset& tags, Warnings& warnings) {
  const std::optional<Eye> of_image = ParseEye(tags.Text(DCM_ImageLaterality));
  const std::optional<Eye> of_series = ParseEye(tags.Text(DCM_Laterality));
  if (of_image && of_series && of_image != of_series) {
    warnings.push_back(std::format(
        "The DICOM ImageLaterality says {}, but Laterality says {}. ImageLaterality counts.",
        EyeName(*of_image), EyeName(*of_series)));
  }
  return of_image ? of_image : of_series;
}

}  // namespace

Subject CompleteFromDicom(const Subject& given, const dicom::File& file, Warnings& warnings,
                          OnConflict on_conflict) {
  const std::optional<double> age = AgeIn(file, warnings);
  const std::optional<Sex> sex = ParseSex(file.tags().Text(DCM_PatientSex));
  const std::optional<Eye> eye = EyeIn(file.tags(), warnings);
  const auto& [given_age, given_sex] = given.patient;
  const auto conflict = [&](std::string_view field, std::string_view typed,
                            std::string_view tagged) {
    const std::string finding =
        std::format("The {} was given as {}, but the DICOM file says {}.", field, typed, tagged);
    if (on_conflict == OnConflict::kRefuse)
      throw Error(Code::kInvalidInput, "{} A result for the record may not contradict its photo.",
                  finding);
    warnings.push_back(std::format("{} The given {} is used.", finding, field));
  };
  if (given_age && age && AgesDiffer(*given_age, *age))
    conflict("age", std::format("{:.1f}", *given_age), std::format("{:.1f}", *age));
  if (given_sex && sex && given_sex != sex) conflict("sex", SexName(*given_sex), SexName(*sex));
  if (given.eye && eye && given.eye != eye) conflict("eye", EyeName(*given.eye), EyeName(*eye));
  return {.patient = {.age_years = given_age ? given_age : age, .sex = given_sex ? given_sex : sex},
          .eye = given.eye ? given.eye : eye};
}

std::string Describe(const Subject& subject) {
  std::string text;
  if (subject.eye) text += std::format(", {} eye", EyeName(*subject.eye));
  if (const auto& age = subject.patient.age_years) text += std::format(", age {:.1f}", *age);
  if (const auto& sex = subject.patient.sex) text += std::format(", {}", SexName(*sex));
  return text.empty() ? text : text.substr(2);
}

}  // namespace oculax
