#pragma once

#include "results/html/html.h"
#include "service/ledger/cohort_builder.h"

namespace oculax {

std::string_view Explain(Exclusion exclusion);

TextTable ExclusionFlow(const CohortCounts& counts);

std::string CohortCsvHeading();
// Its image is named from `folder`, where the table goes.
std::string CohortCsvLine(const CohortPair& pair, const std::filesystem::path& folder);
std::string ConflictCsvHeading();
std::string ConflictCsvLine(const CohortConflict& conflict);

inline std::string EyeCode(std::optional<Eye> eye) {
  return !eye ? "" : eye == Eye::kRight ? "OD" : "OS";
}

}  // namespace oculax
