#include "models/myopia/visit.h"

#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/table/columns.h"
#include "core/text.h"

namespace oculax {
namespace {

using Reader = std::function<double(const Visit&)>;

constexpr Range kLogMarRange{.low = -0.5, .high = 3};

const Refraction& RefractionOf(const Visit& visit, std::size_t eye) {
  return visit.eyes.at(visit.eyes.at(eye).refraction.ser ? eye : 1 - eye).refraction;
}

// Thibos's power vectors, in which the axes 1° and 179° are as close as they are in the eye.
double CrossCylinder(const Refraction& eye, double phase) {
  if (eye.cylinder == 0) return 0;
  return -eye.cylinder.value_or(NAN) / 2 *
         std::cos((eye.axis.value_or(NAN) * std::numbers::pi / 90) - phase);
}

std::map<std::string, Reader> BuiltInInputs() {
  std::map<std::string, Reader> inputs{
      {"age", [](const Visit& v) { return v.patient.age_years.value_or(NAN); }},
      {"male", [](const Visit& v) { return v.patient.sex == Sex::kMale ? 1.0 : 0.0; }},
      {"ser_more_myopic_eye", [](const Visit& v) { return v.LowerSer().value_or(NAN); }}};
  for (std::size_t i = 0; i < kFindingNames.size(); ++i) {
    inputs[kFindingNames.at(i)] = [i](const Visit& v) {
      return std::optional<double>(v.findings.at(i)).value_or(NAN);
    };
  }
  for (std::size_t eye = 0; eye < 2; ++eye) {
    const std::string suffix = kEyeSuffixes.at(eye);
    const auto add = [&](const char* name, double (*read)(const Refraction&)) {
      inputs[name + suffix] = [eye, read](const Visit& v) { return read(RefractionOf(v, eye)); };
    };
    add("ser", [](const Refraction& r) { return r.ser.value_or(NAN); });
    add("sphere", [](const Refraction& r) { return r.sphere.value_or(r.ser.value_or(NAN)); });
    add("cylinder", [](const Refraction& r) { return r.cylinder.value_or(NAN); });
    add("axis", [](const Refraction& r) { return r.cylinder == 0 ? NAN : r.axis.value_or(NAN); });
    add("j0", [](const Refraction& r) { return CrossCylinder(r, 0); });
    add("j45", [](const Refraction& r) { return CrossCylinder(r, std::numbers::pi / 2); });
    inputs["acuity" + suffix] = [eye](const Visit& v) {
      return v.eyes.at(eye).acuity_logmar.value_or(NAN);
    };
  }
  return inputs;
}

std::optional<double> SnellenToLogMar(const std::string& acuity) {
  const std::size_t slash = acuity.find('/');
  if (slash == std::string::npos) return std::nullopt;
  const std::size_t sign = acuity.find_first_of("+-", slash);
  const auto distance = ParseNumber(acuity.substr(0, slash));
  const auto size = ParseNumber(acuity.substr(slash + 1, sign - slash - 1));
  std::optional<double> letters = 0;
  if (sign != std::string::npos)
    letters = ParseNumber(acuity.substr(sign) + (sign + 1 == acuity.size() ? "1" : ""));
  if (!distance || !size || !letters || std::abs(*letters) > 5) return std::nullopt;
  return std::log10(*size / *distance) - (0.02 * *letters);  // A line of five letters is 0.1.
}

}  // namespace

std::optional<double> Visit::LowerSer() const {
  const auto right = RefractionOf(*this, 0).ser;
  return right ? std::min(right, RefractionOf(*this, 1).ser) : std::nullopt;
}

void CheckVisit(const Visit& visit) {
  RequireWithin("age_years", Required("age_years", visit.patient.age_years), kHumanAgeYears,
                "years");
  Required("sex", visit.patient.sex);
  for (const EyeExam& eye : visit.eyes)
    RequireWithin("acuity_logmar", eye.acuity_logmar.value_or(0), kLogMarRange, "logMAR");
  for (const auto& [name, value] : visit.extra_inputs) {
    if (!(std::abs(value) < 1e30))
      throw Error(Code::kInvalidInput, "The extra input {} is not a finite number.", Quoted(name));
  }
}

VisitInput::VisitInput(std::string name) : name_(std::move(name)) {
  static const std::map<std::string, Reader> built_in = BuiltInInputs();
  is_extra_ = !built_in.contains(name_);
  read_ = !is_extra_ ? built_in.at(name_) : [key = name_](const Visit& visit) -> double {
    const auto found = visit.extra_inputs.find(key);
    return found == visit.extra_inputs.end() ? NAN : found->second;
  };
}

double ToLogMar(std::string_view field, const std::string& acuity,
                std::optional<AcuityNotation> notation) {
  // By convention, since these are off the chart.
  static const std::map<std::string, double> off_chart{
      {"cf", 1.9}, {"hm", 2.3}, {"lp", 2.7}, {"nlp", 3}};
  if (!notation) {
    throw Error(Code::kUsage,
                "{} needs its notation, since 1.0 is good in decimal and poor in logMAR. Give "
                "--acuity logmar, decimal or snellen.",
                field);
  }
  if (const auto named = off_chart.find(Folded(acuity)); named != off_chart.end())
    return named->second;
  std::optional<double> logmar =
      notation == AcuityNotation::kSnellen ? SnellenToLogMar(acuity) : ParseNumber(acuity);
  if (logmar && notation == AcuityNotation::kDecimal) logmar = -std::log10(*logmar);
  if (!logmar || !kLogMarRange.Contains(*logmar)) {
    constexpr std::array kExamples{"logMAR, such as 0.3", "decimal, such as 0.5",
                                   "Snellen, such as 6/12"};
    throw Error(Code::kInvalidInput, "{} must be {}, but is {}.", field,
                kExamples.at(static_cast<std::size_t>(*notation)), Quoted(acuity));
  }
  return *logmar;
}

std::vector<Column> VisitColumns(const VisitTableOptions& options) {
  std::vector<Column> columns =
      Joined({{AgeColumn(Column::kRequired), SexColumn(Column::kRequired), {.name = "first_visit"}},
              RefractionColumns("_od"),
              RefractionColumns("_os"),
              ConditionColumns()});
  const std::array<std::vector<std::string>, kFindingNames.size()> other_headings{
      {{"obstetrical_history"},
       {},
       {"ophthalmology_history", "ocular_history"},
       {"medication_sensitivity"},
       {"slit_lamp"},
       {}}};
  for (std::size_t i = 0; i < kFindingNames.size(); ++i)
    columns.push_back({.name = kFindingNames.at(i), .aliases = other_headings.at(i)});
  for (const char* suffix : kEyeSuffixes)
    columns.push_back(EyeMeasureColumn({"acuity", "va", "visual_acuity"}, suffix, ""));
  for (const std::string& name : options.extra_inputs) columns.push_back({.name = name});
  return columns;
}

Visit ReadVisit(const Row& row, const VisitTableOptions& options) {
  Visit visit{.patient = {.age_years = row.Number("age"), .sex = row.SexIn("sex")},
              .conditions = ReadConditions(row),
              .first_visit = row.YesNo("first_visit")};
  for (std::size_t i = 0; i < kFindingNames.size(); ++i)
    visit.findings.at(i) = row.YesNo(kFindingNames.at(i));
  for (std::size_t eye = 0; eye < 2; ++eye) {
    const std::string suffix = kEyeSuffixes.at(eye);
    visit.eyes.at(eye).refraction = ReadRefraction(row, suffix);
    if (const auto acuity = row.Text("acuity" + suffix))
      visit.eyes.at(eye).acuity_logmar = ToLogMar("acuity" + suffix, *acuity, options.acuity);
  }
  for (const std::string& name : options.extra_inputs) {
    if (const auto number = ParseNumber(row.Label(name))) {
      visit.extra_inputs[name] = *number;
    } else if (const auto answer = row.YesNo(name)) {
      visit.extra_inputs[name] = *answer ? 1 : 0;
    }
  }
  return visit;
}

}  // namespace oculax
