#pragma once

// What `validate` and `calibrate` do with a tabular model.

#include "cli/train/study.h"
#include "training/myopia/site_check.h"

namespace oculax {

// --acuity, --horizon and --outcome.
void AddOutcomeOptions(CLI::App& command, RiskTrainingOptions& options);

// Whether `model` is a tabular one. A starter's name, such as starter-risk-western, becomes its
// file.
bool FindTabularModel(std::filesystem::path& model);

StudyOutput CheckTabular(const std::filesystem::path& model, const CohortSource& cohort,
                         std::uint64_t seed, RiskTrainingOptions options, SiteCheck check);

}  // namespace oculax
