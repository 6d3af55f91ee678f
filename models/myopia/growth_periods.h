#pragma once

// Which of an eye's measured lengths can be compared with each other.

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "models/myopia/treatment.h"

namespace oculax {

// Ortho-K thins the cornea and thickens the choroid, which shortens the measured length. That has
// settled after three weeks of wear, and is given as long to wear off.
constexpr double kOrthoKSettlingYears = 21 / 365.25;

struct TreatmentSpan {
  TreatmentKind kind = TreatmentKind::kOther;
  double start_age_years = 0;
  double end_age_years = std::numeric_limits<double>::infinity();
};

struct MeasuredLength {
  double age_years = 0;
  double mm = 0;
  double sd_mm = 0;
};

// Two comparable lengths, with the same treatments between each pair of measurements from one to
// the other.
struct MeasuredPeriod {
  MeasuredLength first;
  MeasuredLength last;
  std::vector<TreatmentKind> treatments;
};

// Repeats at one age are averaged. Adds to `notes` whatever had to be left out.
std::vector<MeasuredPeriod> ComparablePeriods(std::vector<MeasuredLength> lengths,
                                              const std::vector<TreatmentSpan>& treatments,
                                              std::vector<std::string>& notes);

}  // namespace oculax
