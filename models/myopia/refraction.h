#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/table/table.h"

namespace oculax {

constexpr double kMyopiaD = -0.5;

// One eye's refraction in dioptres and degrees, as the spherical equivalent, or as sphere and
// cylinder in either sign convention, or both.
struct Refraction {
  std::optional<double> ser;
  std::optional<double> sphere;
  std::optional<double> cylinder;
  std::optional<double> axis;
};

// Checked, in minus-cylinder form, and with `ser` set wherever it follows from the rest. A blank
// cylinder is missing, not zero. `suffix` ("_od") completes the field names in messages.
Refraction Normalised(const Refraction& given, std::string_view suffix);

// The same, refusing a sphere or a cylinder that has no spherical equivalent.
Refraction Completed(const Refraction& given, std::string_view suffix);

struct RefractionConditions {
  std::optional<bool> cycloplegic;  // Taken as so if not stated.
  bool during_ortho_k = false;

  bool Usable() const { return cycloplegic != false && !during_ortho_k; }
  // Refuses, with the reason, unless Usable().
  void Require() const;
  // The sentence that every reply carries.
  std::string Basis() const;
};

// ser, sphere, cylinder and axis, each with `suffix`.
std::vector<Column> RefractionColumns(const std::string& suffix);
Refraction ReadRefraction(const Row& row, const std::string& suffix);

// cycloplegic, ortho_k and treatment.
std::vector<Column> ConditionColumns();
RefractionConditions ReadConditions(const Row& row);

// International Myopia Institute (2019). Pre-myopia also needs risk factors.
enum class ImiCategory : std::uint8_t { kNotAtRisk, kPreMyopiaRange, kMyopia, kHighMyopia };
ImiCategory Categorise(double ser);

// The CLEERE study's cut-point for a high risk of onset (Zadnik et al. 2015), for ages 6 to 11.
struct CleereScreen {
  double cut_point_d = 0;
  bool high_risk = false;
};
std::optional<CleereScreen> ScreenByCleere(double age_years, double ser);

}  // namespace oculax
