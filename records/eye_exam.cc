#include "records/eye_exam.h"

#include "core/error.h"
#include "core/text.h"
#include "records/acuity.h"

namespace oculax {
namespace {

// A value that would be ordinary in another unit.
struct Slip {
  Range range;
  const char* advice;
};

void CheckUnit(std::string_view field, std::optional<double> value, Range range, const char* unit,
               const Slip& slip) {
  if (!value) return;
  if (slip.range.Contains(*value))
    throw Error(Code::kInvalidInput, "{} is {:g}, which looks like {}.", field, *value,
                slip.advice);
  RequireWithin(field, *value, range, unit);
}

}  // namespace

double KOfRadius(std::string_view field, double radius_mm) {
  RequireWithin(field, radius_mm, {.low = 5.2, .high = 11}, "mm");
  return 337.5 / radius_mm;
}

LengthSource ParseLengthSource(std::string_view text) {
  const std::string word = Folded(text);
  if (IsOneOf(word, {"optical", "biometer", "measured"})) return LengthSource::kOptical;
  if (IsOneOf(word, {"ultrasound", "ascan"})) return LengthSource::kUltrasound;
  if (IsOneOf(word, {"photo", "photoestimate", "estimate", "estimated", "fundus", "oculax"}))
    return LengthSource::kPhotoEstimate;
  throw Error(Code::kInvalidInput, "length_source must be optical, ultrasound or photo, but is {}.",
              Quoted(text));
}

void CheckK(std::string_view field, std::optional<double> dioptres) {
  CheckUnit(field, dioptres, {.low = 30, .high = 65}, "dioptres",
            {.range = {.low = 5, .high = 11},
             .advice = "a radius in mm. Give dioptres (337.5 divided by the radius), or head the "
                       "column radius_mm"});
}

void CheckExam(EyeExam& exam, std::string_view suffix) {
  exam.refraction = Normalised(exam.refraction, suffix);
  RequireWithin("acuity_logmar", exam.acuity_logmar.value_or(0), kLogMarRange, "logMAR");
  for (const std::optional<double>& length : {exam.axial_length_mm, exam.end_length_mm}) {
    if (!length) continue;
    Required("A length's source", exam.length_source);
    RequireWithin("axial_length_mm", *length, kMeasurableLengthMm, "mm");
  }
  CheckK("k_mean_d", exam.k_mean_d);
  CheckUnit("cct_um", exam.cct_um, {.low = 300, .high = 900}, "micrometres",
            {.range = {.low = 0.3, .high = 0.9}, .advice = "millimetres. Give micrometres"});
  CheckUnit("wtw_mm", exam.wtw_mm, {.low = 8, .high = 16}, "mm",
            {.range = {.low = 0.8, .high = 1.6}, .advice = "centimetres. Give millimetres"});
  CheckUnit("acd_mm", exam.acd_mm, {.low = 1, .high = 6}, "mm",
            {.range = {.low = 1000, .high = 6000}, .advice = "micrometres. Give millimetres"});
}

}  // namespace oculax
