#pragma once

// Reduced precision and reduced-scale JPEG decoding are used only for a model on which they have
// been measured, on real photos, to leave the answer as it was.

#include <filesystem>
#include <optional>
#include <vector>

#include "models/fundus_model.h"
#include "models/network/narrowing.h"

namespace oculax {

// A photo as the exact model and the shortcuts see it.
struct Probe {
  ModelInput whole;
  ModelInput reduced;  // Decoded at reduced scale, if it is a large JPEG.
  double exact_mm = 0;
  double exact_score = 0;  // The head's linear output, without the covariates.

  bool IsLarge() const { return reduced.rgb != whole.rgb; }
};

FundusModel OnCpuEngine(const Regressor& regressor, Precision precision);

// Of the photos that are not refused.
std::vector<Probe> ProbesOf(const FundusModel& exact,
                            const std::vector<std::filesystem::path>& photos);

// `fast` on the reduced photos, against the exact lengths. It has no fingerprint yet.
ShortcutMeasurement MeasureShifts(const FundusModel& fast, std::span<const Probe> probes);

bool IsSmall(const EstimateShift& shift);
bool AllowsReducedPrecision(const Card& card);
bool AllowsReducedDecoding(const Card& card);

}  // namespace oculax
