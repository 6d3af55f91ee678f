#pragma once

// What a fundus model takes, how its output becomes a length, and the evidence for it.
// docs/models.md gives the JSON form.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/matrix.h"
#include "core/patient.h"
#include "models/network/backbone.h"
#include "preprocessing/photo.h"

namespace oculax {

constexpr int kCardFormatVersion = 3;
constexpr double kAdultYears = 18;
constexpr std::string_view kLengthTarget = "axial_length_mm";
constexpr std::string_view kForeignBackbone = "foreign";

enum class Covariate : std::uint8_t { kAge, kSex };

struct CovariateCoding {
  std::vector<Covariate> order;
  double age_mean_years = 0;
  double age_sd_years = 1;
  double female = 0;
  double male = 1;

  // The network's inputs beside the photo. Refuses a patient who lacks one of them.
  std::vector<float> Encode(const Patient& patient) const;
  // The same, for a LinearFit.
  std::vector<double> Row(const Patient& patient) const;
  // The mean age, and halfway between the sexes.
  std::vector<float> Neutral() const;
};

// One degree of myopic change. Each LinearFit is of the encoded covariates.
struct Grade {
  std::string name;
  // Its log-odds against an ordinary eye are slope * score + log_odds.
  double slope = 1;
  LinearFit log_odds;
  LinearFit mean_mm;  // Its lengths are normally distributed.
  double sd_mm = 0;
};

// The length's distribution is a mixture of ordinary eyes' and each grade's, by their chances.
struct MixtureHead {
  LinearFit ordinary_mm;
  std::vector<Grade> grades;
};

// Level (0 to 1) and millimetres of measured minus estimated length, both ascending.
using ResidualQuantiles = std::vector<std::pair<double, double>>;

// How far the estimate moves, in magnitude but for the bias.
struct EstimateShift {
  std::size_t photos = 0;
  double mean_mm = 0;
  double p99_mm = 0;
  double bias_mm = 0;
};

// See models/shortcuts.h.
struct ShortcutMeasurement {
  std::string fingerprint;
  EstimateShift all_photos;
  EstimateShift large_jpegs;  // Those among them that were decoded at reduced scale.
};

// Of a narrower network that is stored beside the full one. See models/compression.h.
struct Compression {
  ShortcutMeasurement shifts;  // With the other shortcuts. Its fingerprint covers both networks.
  double work_share = 1;       // Of the full network's multiplications.
  double heatmap_correlation = 0;
  std::vector<float> known_answer;
};

// From `oculax calibrate`: length = slope * the head's length + intercept_mm, give or take
// interval_scale times half of the head's interval.
struct SiteCalibration {
  double slope = 1;
  double intercept_mm = 0;
  double interval_scale = 1;
};

// Mean absolute errors on measured eyes of patients whom no fit had seen.
struct Validation {
  std::string fingerprint;  // Of the model that was tested.
  std::size_t photos = 0;
  std::size_t patients = 0;
  double mae = 0;
  double baseline_mae = 0;  // Of age and sex alone.
  Range gain;               // The 95% interval, by patient, of baseline_mae - mae.
};

struct Card {
  std::string name;
  std::string evidence;  // Sent with every reply.
  std::string backbone;
  std::string target{kLengthTarget};  // The column that it estimates.
  InputSpec input;
  PixelScaling scaling;
  CovariateCoding covariates;
  Range age_range_years;
  std::optional<MixtureHead> mixture;  // Without it, the score is the length.
  ResidualQuantiles residuals;         // For a mixture, those of ordinary eyes.
  std::optional<SiteCalibration> calibration;
  std::optional<LinearFit> age_sex_mm;  // The length from the encoded covariates alone.
  std::optional<Validation> validation;
  // MarkOf() each photo that was fitted, so that none of them is later taken for a test.
  std::set<std::string> fitted_photos;
  // JSON objects for people to read, kept as they came.
  std::string training = "{}";
  std::string accuracy = "{}";

  // Written by export.
  std::optional<ShortcutMeasurement> shortcuts;
  std::optional<Compression> compression;
  std::vector<float> known_answer;
  Graph graph;                                        // Empty for a foreign module.
  std::map<std::string, std::string> tensor_records;  // Tensor name to entry in the archive.

  bool IsForeign() const { return backbone == kForeignBackbone; }
  bool EstimatesLength() const { return target == kLengthTarget; }
  // Whether it has beaten age and sex, beyond chance, on measured eyes set aside.
  bool IsValidated() const;
  std::size_t PixelCount() const { return std::size_t{3} * input.size * input.size; }
};

// Fails on anything missing, misspelt or out of range, naming the key.
Card ParseCard(std::string_view json);

// The same for a card that a person wrote. It also fails on an unknown key, and on pixel statistics
// in the wrong scale.
Card ParseWrittenCard(std::string_view json);

enum class CardDetail : std::uint8_t { kForPeople, kForImport, kWithExportFields };
std::string CardJson(const Card& card, CardDetail detail);

// What of a card an estimate depends on. Stored fingerprints hash this text, so it may never change
// for a card that a release could write.
std::string ArithmeticText(const Card& card);

}  // namespace oculax
