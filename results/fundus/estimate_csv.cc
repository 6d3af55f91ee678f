#include "results/fundus/estimate_csv.h"

#include <algorithm>
#include <format>

#include "core/table/grid.h"

namespace oculax {

// The estimate is not headed axial_length_mm, so that no cohort can take it for a measurement.
std::string EstimateCsvHeading() {
  return CsvLine({"image",
                  "patient_id",
                  "eye",
                  "age",
                  "sex",
                  "estimated_length_mm",
                  "interval_low_mm",
                  "interval_high_mm",
                  "long_eye_probability",
                  "measured_length_mm",
                  "discordance",
                  "heatmap",
                  "warnings",
                  "refusal_reason",
                  "refusal_message",
                  "model",
                  "model_sha256",
                  "evidence",
                  "age_sex_length_mm",
                  "eye_in_photo",
                  "study_date",
                  "study_uid",
                  "series_uid",
                  "instance_uid"});
}

std::string EyeCell(v1::Eye eye) {
  return eye == v1::EYE_UNSPECIFIED ? "" : v1::Eye_Name(eye).substr(4);
}

std::string EstimateCsvLine(const ShownEstimate& shown, const std::string& heatmap_file,
                            std::string_view heading) {
  const auto& [reply, origin, measured_mm] = shown;
  const auto number = [](bool is_set, double value) {
    return is_set ? std::format("{:.3f}", value) : "";
  };
  const bool answered = !reply.has_refusal();
  std::string warnings;
  for (const std::string& warning : reply.warnings())
    warnings += (warnings.empty() ? "" : " ") + warning;
  std::vector<std::string> cells{
      reply.id(),
      origin.patient_id,
      EyeCell(reply.eye()),
      reply.has_age_years() ? std::format("{:.4g}", reply.age_years()) : "",
      reply.sex() == v1::SEX_UNSPECIFIED ? "" : v1::Sex_Name(reply.sex()).substr(4, 1),
      number(answered, reply.axial_length_mm()),
      number(answered, reply.interval_low_mm()),
      number(answered, reply.interval_high_mm()),
      number(reply.has_long_eye_probability(), reply.long_eye_probability()),
      number(measured_mm.has_value(), measured_mm.value_or(0)),
      reply.discordance() == 0 ? "" : v1::Estimate::Discordance_Name(reply.discordance()),
      heatmap_file,
      warnings,
      answered ? "" : v1::Refusal::Reason_Name(reply.refusal().reason()),
      reply.refusal().message(),
      reply.model().name(),
      reply.model().sha256(),
      reply.model().evidence(),
      number(reply.has_age_sex_length_mm(), reply.age_sex_length_mm()),
      EyeCell(reply.anatomy().eye()),
      origin.study_date ? IsoDate(*origin.study_date) : "",
      origin.study_uid,
      origin.series_uid,
      origin.instance_uid};
  cells.resize(std::ranges::count(heading, ',') + 1);
  return CsvLine(cells);
}

}  // namespace oculax
