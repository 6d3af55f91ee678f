#pragma once

#include <cstdint>
#include <optional>

#include "records/refraction.h"

namespace oculax {

enum class LengthSource : std::uint8_t { kOptical, kUltrasound, kPhotoEstimate };

// One length's error between visits, which differ more than repeats in one sitting do.
constexpr double LengthSdMm(std::optional<LengthSource> source) {
  return source == LengthSource::kUltrasound ? 0.15 : 0.04;
}

// What was measured of one eye at one visit.
struct EyeExam {
  Refraction refraction;
  std::optional<double> acuity_logmar;
  std::optional<double> axial_length_mm;
  std::optional<double> end_length_mm;  // At the entry's `to_age_years`.
  std::optional<LengthSource> length_source;
  std::optional<double> k_mean_d;
  std::optional<double> cct_um;
  std::optional<double> wtw_mm;
  std::optional<double> acd_mm;  // From the corneal apex to the lens.

  bool HasBiometry() const {
    return axial_length_mm || end_length_mm || k_mean_d || cct_um || wtw_mm || acd_mm;
  }
};

// Normalises the refraction, and refuses an impossible value, naming the field and the unit that it
// seems to be in.
void CheckExam(EyeExam& exam, std::string_view suffix);
// With the keratometric index. Refuses an impossible radius.
double KOfRadius(std::string_view field, double radius_mm);
// From a table's word for it.
LengthSource ParseLengthSource(std::string_view text);
void CheckK(std::string_view field, std::optional<double> dioptres);

}  // namespace oculax
