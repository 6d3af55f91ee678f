#pragma once

// What a ledger shows of its models. Patients whose photos a model was fitted on are left out.

#include <map>
#include <string>
#include <vector>

#include "service/fundus_service.h"
#include "service/ledger/ledger.h"
#include "service/runtime/metrics.h"

namespace oculax {

// Of some photos. An error is the estimate less the measured length, and is NaN without pairs.
struct Accuracy {
  std::size_t photos = 0;
  std::size_t refused = 0;
  std::size_t pairs = 0;
  std::size_t patients = 0;  // Who have a pair.
  double mean_error_mm = 0;  // Absolute.
  double bias_mm = 0;
  double coverage = 0;  // Of the 95% interval.
};

// A photo whose measured length lies outside its interval.
struct Disagreement {
  std::string id;  // A pseudonym.
  Eye eye = Eye::kRight;
  std::string month;
  double estimate_mm = 0;
  Range interval_mm;
  double measured_mm = 0;
};

struct ModelAccuracy {
  std::string model;
  Accuracy all;
  std::map<std::string, Accuracy> by_month;
  std::map<std::string, Accuracy> by_camera;
  std::map<std::string, std::size_t> unpaired;  // Estimates, by their exclusion's name.
  std::size_t fitted = 0;                       // Photos that are left out.
  std::vector<Disagreement> disagreements;      // The largest first.
};

// How a ledger names a model.
std::string LedgerName(const ModelIdentity& model);

std::vector<ModelAccuracy> AccuracyOfEachModel(Database& ledger);

// Replaces the oculax_ledger_* gauges with this model's.
void PublishAccuracy(Ledger& ledger, const FundusService& model, Metrics& metrics);

}  // namespace oculax
