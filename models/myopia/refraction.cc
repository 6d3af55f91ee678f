#include "models/myopia/refraction.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/table/columns.h"
#include "models/myopia/treatment.h"

namespace oculax {

Refraction Normalised(const Refraction& given, std::string_view suffix) {
  const auto check = [&](const char* field, const std::optional<double>& value, Range range,
                         const char* unit) {
    if (value && !range.Contains(*value))
      RequireWithin(field + std::string(suffix), *value, range, unit);
  };
  check("ser", given.ser, {.low = -35, .high = 30}, "dioptres");
  check("sphere", given.sphere, {.low = -35, .high = 30}, "dioptres");
  check("cylinder", given.cylinder, {.low = -12, .high = 12}, "dioptres");
  check("axis", given.axis, {.low = 0, .high = 180}, "degrees");
  Refraction eye = given;
  if (eye.sphere && eye.cylinder) {
    // Rounded, so that -0.2 with -0.6 is myopic by the -0.50 rule as it is on paper.
    const double ser = std::round((*eye.sphere + (*eye.cylinder / 2)) * 1e6) / 1e6;
    if (eye.ser && std::abs(*eye.ser - ser) > 0.13) {
      throw Error(Code::kInvalidInput, "ser{} is {}, but its sphere and cylinder give {}.", suffix,
                  *eye.ser, ser);
    }
    eye.ser = ser;
  }
  if (eye.cylinder > 0) {
    eye.cylinder = -*eye.cylinder;
    if (eye.axis) *eye.axis += 90;
  }
  if (eye.axis) eye.axis = std::fmod(*eye.axis, 180);
  if (eye.ser && eye.cylinder) eye.sphere = *eye.ser - (*eye.cylinder / 2);
  return eye;
}

Refraction Completed(const Refraction& given, std::string_view suffix) {
  const Refraction eye = Normalised(given, suffix);
  if (!eye.ser && eye.sphere)
    throw Error(Code::kMissingInput,
                "cylinder{} is required beside the sphere. Give 0 if there is none.", suffix);
  if (!eye.ser && eye.cylinder)
    throw Error(Code::kMissingInput, "sphere{} is required beside the cylinder.", suffix);
  return eye;
}

void RefractionConditions::Require() const {
  if (cycloplegic == false) {
    throw Error(Code::kNotCycloplegic,
                "The refraction was taken without drops. A child's accommodation makes that read "
                "too myopic, so the models need a cycloplegic one.");
  }
  if (during_ortho_k) {
    throw Error(Code::kOrthoKRefraction,
                "The refraction was taken during ortho-K wear, which reshapes the cornea. Give the "
                "refraction and K from before treatment.");
  }
}

std::string RefractionConditions::Basis() const {
  return cycloplegic ? "From cycloplegic refraction."
                     : "Holds only if the refraction is cycloplegic, which was not stated.";
}

std::vector<Column> RefractionColumns(const std::string& suffix) {
  return {EyeMeasureColumn({"ser", "se", "spherical_equivalent", "spheq"}, suffix, "d"),
          EyeMeasureColumn({"sphere", "sph"}, suffix, "d"),
          EyeMeasureColumn({"cylinder", "cyl"}, suffix, "d"),
          EyeMeasureColumn({"axis"}, suffix, "deg")};
}

Refraction ReadRefraction(const Row& row, const std::string& suffix) {
  return {.ser = row.Dioptres("ser" + suffix),
          .sphere = row.Dioptres("sphere" + suffix),
          .cylinder = row.Dioptres("cylinder" + suffix),
          .axis = row.Number("axis" + suffix)};
}

std::vector<Column> ConditionColumns() {
  return {{.name = "cycloplegic", .aliases = {"cycloplegia", "drops", "cyclo"}},
          {.name = "ortho_k", .aliases = {"during_ortho_k", "orthokeratology"}},
          {.name = "treatment"}};
}

RefractionConditions ReadConditions(const Row& row) {
  const std::vector<TreatmentKind> treatments = ParseTreatments(row.Label("treatment"));
  // A treatment's start places it exactly; without one, the row is taken to be during it.
  const bool treated = std::ranges::count(treatments, TreatmentKind::kOrthoK) > 0 &&
                       row.Label("treatment_start").empty() &&
                       row.Label("treatment_start_age").empty();
  return {.cycloplegic = row.YesNo("cycloplegic"),
          .during_ortho_k = row.YesNo("ortho_k").value_or(treated)};
}

ImiCategory Categorise(double ser) {
  if (ser <= -6) return ImiCategory::kHighMyopia;
  if (ser <= kMyopiaD) return ImiCategory::kMyopia;
  return ser <= 0.75 ? ImiCategory::kPreMyopiaRange : ImiCategory::kNotAtRisk;
}

std::optional<CleereScreen> ScreenByCleere(double age_years, double ser) {
  constexpr std::array kFromAgeSix{0.75, 0.5, 0.5, 0.25, 0.25, 0.0};
  if (age_years < 6 || age_years >= 12) return std::nullopt;
  const double cut_point = kFromAgeSix.at(static_cast<std::size_t>(age_years) - 6);
  return CleereScreen{.cut_point_d = cut_point,
                      .high_risk = age_years < 7 ? ser < cut_point : ser <= cut_point};
}

}  // namespace oculax
