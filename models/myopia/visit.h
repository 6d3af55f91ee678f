#pragma once

// A child's clinic visit, and the risk models' inputs built from it. Training and serving share
// this.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/myopia/refraction.h"

namespace oculax {

constexpr std::array<const char*, 6> kFindingNames{"obstetric_history", "medical_history",
                                                   "eye_history",       "drug_sensitivity",
                                                   "slit_lamp_finding", "amblyopia"};
constexpr std::array<const char*, 2> kEyeSuffixes{"_od", "_os"};

struct EyeExam {
  Refraction refraction;
  std::optional<double> acuity_logmar;
};

struct Visit {
  Patient patient;
  std::array<std::optional<bool>, kFindingNames.size()> findings;
  std::array<EyeExam, 2> eyes;  // Right, left.
  RefractionConditions conditions;
  std::optional<bool> first_visit;
  std::optional<bool> myopic_before;           // At an earlier visit.
  std::map<std::string, double> extra_inputs;  // A site's own, by column name.

  // Of the more myopic eye, once refractions are normalised.
  std::optional<double> LowerSer() const;
};

// Refuses a missing or impossible age or sex, and an impossible acuity or extra input.
void CheckVisit(const Visit& visit);

// Reads one named input from a visit whose refractions are normalised; NaN where it is missing.
// An eye without a refraction takes the other eye's. Unknown names are extra inputs.
class VisitInput {
 public:
  explicit VisitInput(std::string name);

  double operator()(const Visit& visit) const { return read_(visit); }
  const std::string& name() const { return name_; }
  bool is_extra() const { return is_extra_; }

 private:
  std::string name_;
  bool is_extra_ = false;
  std::function<double(const Visit&)> read_;
};

enum class AcuityNotation : std::uint8_t { kLogMar, kDecimal, kSnellen };

struct VisitTableOptions {
  std::optional<AcuityNotation> acuity;
  std::vector<std::string> extra_inputs;
};

// All but the patient and the date, which not every table of visits needs.
std::vector<Column> VisitColumns(const VisitTableOptions& options);
Visit ReadVisit(const Row& row, const VisitTableOptions& options);

// Also reads CF, HM, LP and NLP, and letters missed or gained, as in 6/9-2.
double ToLogMar(std::string_view field, const std::string& acuity,
                std::optional<AcuityNotation> notation);

}  // namespace oculax
