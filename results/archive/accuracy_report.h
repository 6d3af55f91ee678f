#pragma once

#include "core/json.h"
#include "results/html/html.h"
#include "service/ledger/accuracy.h"

namespace oculax {

// Overall, by month and by camera; then why estimates have no length, and the eyes that disagree.
std::vector<TextTable> AccuracyTables(const ModelAccuracy& model);
Json AccuracyJson(const ModelAccuracy& model);
std::string AccuracyPage(const std::vector<ModelAccuracy>& models);

}  // namespace oculax
