#include "models/network/card.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "core/names.h"
#include "models/network/head_json.h"

namespace oculax {
namespace {

constexpr Names<CropRule, 3> kCropRules{.field = "input.crop",
                                        .names = {"field", "paper", "whole"}};
constexpr Names<Resizing, 4> kResizings{.field = "input.resize",
                                        .names = {"area", "bilinear", "bicubic", "opencv"}};
constexpr Names<Covariate, 2> kCovariates{.field = "input.covariates", .names = {"age", "sex"}};
constexpr Names<OpKind, 6> kOpKinds{
    .field = "graph.op",
    .names = {"conv", "batch_norm", "relu", "max_pool", "add", "global_average_pool"}};

void ReadInput(const Json& input, Card& card) {
  card.input.size = input.at("size");
  card.input.crop = kCropRules.Parse(input.at("crop").get<std::string>());
  card.input.resizing = kResizings.Parse(input.value("resize", "area"));
  card.input.screen = input.value("screen", true);
  card.scaling = {.mean = input.at("pixel_mean"), .sd = input.at("pixel_sd")};
  RequireOfCard(card.input.size >= 32 && card.input.size <= 1024,
                "input.size must be from 32 to 1024");
  for (const auto& values : {card.scaling.mean, card.scaling.sd}) {
    RequireOfCard(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
                  "input.pixel_mean and input.pixel_sd must be finite");
  }
  RequireOfCard(std::ranges::min(card.scaling.sd) > 0, "input.pixel_sd must be positive");
  CovariateCoding& coding = card.covariates;
  for (const Json& name : input.at("covariates")) {
    const Covariate covariate = kCovariates.Parse(name.get<std::string>());
    RequireOfCard(std::ranges::count(coding.order, covariate) == 0,
                  "input.covariates repeats a name");
    coding.order.push_back(covariate);
    if (covariate == Covariate::kAge) {
      coding.age_mean_years = input.at("age_mean_years");
      coding.age_sd_years = input.at("age_sd_years");
    } else {
      coding.female = input.at("female");
      coding.male = input.at("male");
    }
  }
  RequireOfCard(coding.age_sd_years > 0, "input.age_sd_years must be positive");
  RequireOfCard(coding.female != coding.male, "input.female and input.male must differ");
}

void ReadExportFields(const Json& fields, Card& card) {
  fields.at("known_answer").get_to(card.known_answer);
  fields.at("tensors").get_to(card.tensor_records);
  for (const Json& op : fields.at("graph")) {
    card.graph.ops.push_back({.kind = kOpKinds.Parse(op.at("op").get<std::string>()),
                              .name = op.at("name"),
                              .input = op.at("input"),
                              .other = op.at("other"),
                              .channels = op.at("channels"),
                              .kernel = op.at("kernel"),
                              .stride = op.at("stride"),
                              .padding = op.at("padding"),
                              .groups = op.at("groups")});
  }
  // The tuned engines size their buffers from the graph, so only a known one may reach them.
  RequireOfCard(card.IsForeign() ? card.graph.ops.empty()
                                 : card.graph.ops == BackboneNamed(card.backbone).graph.ops,
                "export.graph is not the graph of its backbone");
}

EstimateShift ReadShift(const Json& shift) {
  return {.photos = shift.at("photos"),
          .mean_mm = shift.at("mean_mm"),
          .p99_mm = shift.at("p99_mm"),
          .bias_mm = shift.at("bias_mm")};
}

Json ShiftJson(const EstimateShift& shift) {
  return {{"photos", shift.photos},
          {"mean_mm", shift.mean_mm},
          {"p99_mm", shift.p99_mm},
          {"bias_mm", shift.bias_mm}};
}

ShortcutMeasurement ReadMeasurement(const Json& shifts) {
  return {.fingerprint = shifts.at("fingerprint"),
          .all_photos = ReadShift(shifts.at("all_photos")),
          .large_jpegs = ReadShift(shifts.at("large_jpegs"))};
}

Json MeasurementJson(const ShortcutMeasurement& shifts) {
  return {{"fingerprint", shifts.fingerprint},
          {"all_photos", ShiftJson(shifts.all_photos)},
          {"large_jpegs", ShiftJson(shifts.large_jpegs)}};
}

void ReadEvidence(const Json& root, Card& card) {
  card.training = root.value("training", Json::object()).dump();
  card.accuracy = root.value("accuracy", Json::object()).dump();
  card.fitted_photos = root.value("fitted_photos", card.fitted_photos);
  if (const auto test = root.find("validation"); test != root.end()) {
    card.validation = {.fingerprint = test->at("fingerprint"),
                       .photos = test->at("photos"),
                       .patients = test->at("patients"),
                       .mae = test->at("mae"),
                       .baseline_mae = test->at("baseline_mae"),
                       .gain = ToRange(test->at("gain_95_by_patient"))};
  }
  if (root.contains("shortcuts")) card.shortcuts = ReadMeasurement(root.at("shortcuts"));
  if (const auto narrow = root.find("compression"); narrow != root.end()) {
    card.compression = {.shifts = ReadMeasurement(*narrow),
                        .work_share = narrow->at("work_share"),
                        .heatmap_correlation = narrow->at("heatmap_correlation"),
                        .known_answer = narrow->value("known_answer", std::vector<float>())};
  }
}

Json ValidationJson(const Validation& test, bool validated) {
  return {{"validated", validated},
          {"photos", test.photos},
          {"patients", test.patients},
          {"mae", test.mae},
          {"baseline_mae", test.baseline_mae},
          {"gain_95_by_patient", {test.gain.low, test.gain.high}},
          {"fingerprint", test.fingerprint}};
}

Json InputJson(const Card& card) {
  const CovariateCoding& coding = card.covariates;
  Json names = Json::array();
  for (const Covariate covariate : coding.order) names.push_back(kCovariates.Of(covariate));
  // The shortest decimals that read back as the same floats.
  const auto shortest = [](const std::array<float, 3>& v) {
    return Json::parse(std::format("[{},{},{}]", v[0], v[1], v[2]));
  };
  return {{"size", card.input.size},
          {"crop", kCropRules.Of(card.input.crop)},
          {"pixel_mean", shortest(card.scaling.mean)},
          {"pixel_sd", shortest(card.scaling.sd)},
          {"covariates", names},
          {"age_mean_years", coding.age_mean_years},
          {"age_sd_years", coding.age_sd_years},
          {"female", coding.female},
          {"male", coding.male}};
}

Json ExportJson(const Card& card) {
  Json graph = Json::array();
  for (const Op& op : card.graph.ops) {
    graph.push_back({{"op", kOpKinds.Of(op.kind)},
                     {"name", op.name},
                     {"input", op.input},
                     {"other", op.other},
                     {"channels", op.channels},
                     {"kernel", op.kernel},
                     {"stride", op.stride},
                     {"padding", op.padding},
                     {"groups", op.groups}});
  }
  return {{"known_answer", card.known_answer}, {"graph", graph}, {"tensors", card.tensor_records}};
}

Json CommonJson(const Card& card, int version) {
  Json root{{"format_version", version},
            {"name", card.name},
            {"evidence", card.evidence},
            {"backbone", card.backbone},
            {"input", InputJson(card)},
            {"age_range_years", {card.age_range_years.low, card.age_range_years.high}},
            {"head", HeadJson(card)},
            {"training", Json::parse(card.training)},
            {"accuracy", Json::parse(card.accuracy)}};
  if (card.input.resizing != Resizing::kArea)
    root["input"]["resize"] = kResizings.Of(card.input.resizing);
  if (!card.EstimatesLength()) root["target"] = card.target;
  if (const auto& site = card.calibration) {
    root["calibration"] = {{"slope", site->slope},
                           {"intercept_mm", site->intercept_mm},
                           {"interval_scale", site->interval_scale}};
  }
  return root;
}

}  // namespace

std::vector<float> CovariateCoding::Encode(const Patient& patient) const {
  std::vector<float> values;
  for (const Covariate covariate : order) {
    if (covariate == Covariate::kAge) {
      values.push_back(static_cast<float>(
          (Required("age_years", patient.age_years) - age_mean_years) / age_sd_years));
    } else {
      values.push_back(
          static_cast<float>(Required("sex", patient.sex) == Sex::kMale ? male : female));
    }
  }
  return values;
}

std::vector<double> CovariateCoding::Row(const Patient& patient) const {
  const std::vector<float> values = Encode(patient);
  return {values.begin(), values.end()};
}

std::vector<float> CovariateCoding::Neutral() const {
  std::vector<float> values(order.size());
  std::ranges::transform(order, values.begin(), [&](Covariate covariate) {
    return covariate == Covariate::kAge ? 0 : static_cast<float>((female + male) / 2);
  });
  return values;
}

bool Card::IsValidated() const {
  constexpr std::size_t kFewestPatients = 20;  // The bootstrap is too hopeful below this.
  return EstimatesLength() && validation && validation->patients >= kFewestPatients &&
         validation->gain.low > 0;
}

Card ParseCard(std::string_view json) {
  Card card;
  ReadJson(json, "The card", [&](const Json& root) {
    RequireFormatVersion(root, kCardFormatVersion);
    card.name = root.at("name");
    card.evidence = root.at("evidence");
    card.backbone = root.at("backbone");
    RequireOfCard(!card.name.empty() && !card.evidence.empty(),
                  "name and evidence go into every reply, and may not be empty");
    ReadInput(root.at("input"), card);
    card.age_range_years = ToRange(root.at("age_range_years"));
    RequireOfCard(card.age_range_years.low <= card.age_range_years.high,
                  "age_range_years must be [youngest, oldest]");
    ReadHead(root.at("head"), card);
    card.target = root.value("target", card.target);
    if (const auto site = root.find("calibration"); site != root.end()) {
      card.calibration = {.slope = site->at("slope"),
                          .intercept_mm = site->at("intercept_mm"),
                          .interval_scale = site->at("interval_scale")};
      RequireOfCard(card.calibration->interval_scale > 0,
                    "calibration.interval_scale must be positive");
    }
    if (root.contains("age_sex_mm")) card.age_sex_mm = ReadLine(root.at("age_sex_mm"), card);
    ReadEvidence(root, card);
    if (root.contains("export")) ReadExportFields(root.at("export"), card);
  });
  return card;
}

Card ParseWrittenCard(std::string_view json) {
  const auto require_known = [](const Json& object, std::initializer_list<std::string_view> keys) {
    for (const auto& [key, value] : object.items()) {
      if (!IsOneOf(key, keys))
        throw Error(Code::kFailed, "The card has the unknown key {}.", Quoted(key));
    }
  };
  ReadJson(json, "The card", [&](const Json& root) {
    RequireFormatVersion(root, kCardFormatVersion);
    require_known(
        root, {"format_version", "name", "evidence", "backbone", "input", "age_range_years", "head",
               "training", "accuracy", "target", "calibration", "age_sex_mm", "validation",
               "shortcuts", "compression", "fitted_photos", "export"});
    require_known(root.at("input"),
                  {"size", "crop", "resize", "screen", "pixel_mean", "pixel_sd", "covariates",
                   "age_mean_years", "age_sd_years", "female", "male"});
  });
  Card card = ParseCard(json);
  RequireOfCard(
      std::ranges::max(card.scaling.mean) <= 1 && std::ranges::max(card.scaling.sd) <= 2,
      "input.pixel_mean and input.pixel_sd are for samples from 0 to 1, so divide them by 255");
  return card;
}

std::string CardJson(const Card& card, CardDetail detail) {
  Json root = CommonJson(card, kCardFormatVersion);
  root["input"]["screen"] = card.input.screen;
  if (card.age_sex_mm) root["age_sex_mm"] = LineJson(*card.age_sex_mm);
  if (card.validation) root["validation"] = ValidationJson(*card.validation, card.IsValidated());
  if (card.shortcuts) root["shortcuts"] = MeasurementJson(*card.shortcuts);
  if (const auto& narrow = card.compression) {
    Json& entry = root["compression"] = MeasurementJson(narrow->shifts);
    entry["work_share"] = narrow->work_share;
    entry["heatmap_correlation"] = narrow->heatmap_correlation;
    if (detail == CardDetail::kWithExportFields) entry["known_answer"] = narrow->known_answer;
  }
  if (detail != CardDetail::kForPeople && !card.fitted_photos.empty())
    root["fitted_photos"] = card.fitted_photos;
  if (detail != CardDetail::kWithExportFields) return root.dump(2) + '\n';
  root["export"] = ExportJson(card);
  return root.dump();
}

std::string ArithmeticText(const Card& card) {
  const Card arithmetic{.backbone = card.backbone,
                        .target = card.target,
                        .input = card.input,
                        .scaling = card.scaling,
                        .covariates = card.covariates,
                        .mixture = card.mixture,
                        .calibration = card.calibration};
  return CommonJson(arithmetic, !card.EstimatesLength() || card.calibration ? 2 : 1).dump(2) + '\n';
}

}  // namespace oculax
