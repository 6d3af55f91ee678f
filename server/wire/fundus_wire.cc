#include <numeric>

#include "results/fundus/observation.h"
#include "server/wire/api.h"

namespace oculax {
namespace {

constexpr Names<Baseline, 3> kBaselines{.field = "baseline", .names = {"black", "grey", "blurred"}};
constexpr Names<IntegrationRule, 2> kRules{.field = "rule",
                                           .names = {"gauss_legendre", "midpoint"}};
constexpr Names<Discordance, 4> kDiscordances{
    .field = "discordance",
    .names = {"agrees", "measured_longer", "measured_shorter", "needs_validated_model"}};

std::optional<HeatmapRequest> HeatmapAskedFor(const v1::PredictRequest& /*request*/) {
  return std::nullopt;
}

std::optional<HeatmapRequest> HeatmapAskedFor(const v1::ExplainRequest& request) {
  return HeatmapRequest{
      .baseline =
          *Link<v1::ExplainRequest::Baseline>(kBaselines, "BASELINE").FromWire(request.baseline()),
      .rule = *Link<v1::ExplainRequest::Rule>(kRules, "RULE").FromWire(request.rule()),
      .steps = IfSet(request.steps() != 0, request.steps()),
      .full_size_overlay = request.full_size_overlay(),
      .overlay_png = request.full_size_overlay() || !request.preview(),
      .optional = request.heatmap_optional()};
}

void Encode(Heatmap heatmap, const Card& card, v1::Heatmap& wire) {
  const Attribution& attribution = heatmap.attribution;
  wire.set_overlay_png(std::move(heatmap.overlay_png));
  wire.set_crop_overlay_png(std::move(heatmap.crop_overlay_png));
  wire.mutable_map_mm()->Assign(attribution.pixels.begin(), attribution.pixels.end());
  wire.set_map_size(card.input.size);
  wire.set_photo_mm(std::accumulate(attribution.pixels.begin(), attribution.pixels.end(), 0.0));
  for (std::size_t i = 0; i < attribution.covariates.size(); ++i) {
    if (card.covariates.order[i] == Covariate::kAge) {
      wire.set_age_mm(attribution.covariates[i]);
    } else {
      wire.set_sex_mm(attribution.covariates[i]);
    }
  }
  wire.set_baseline_length_mm(attribution.baseline_length_mm);
  wire.set_completeness_error_mm(attribution.completeness_error_mm);
  wire.set_steps(attribution.steps);
  wire.set_scale_mm(kFullHeatMm);
  if (!heatmap.regions) return;
  wire.set_disc_share(heatmap.regions->disc);
  wire.set_macula_share(heatmap.regions->macula);
  wire.set_rest_share(heatmap.regions->rest);
}

void Encode(const Anatomy& anatomy, v1::Anatomy& wire) {
  for (const auto& [point, field] : {std::pair(anatomy.disc, wire.mutable_disc()),
                                     std::pair(anatomy.fovea, wire.mutable_fovea())}) {
    field->set_x(point.x);
    field->set_y(point.y);
  }
  wire.set_eye(ToWire(anatomy.eye));
}

FundusRequest Parse(const auto& request, Delivery delivery) {
  return {
      .photo = request.photo(),
      .patient = {.age_years = IfSet(request.has_age_years(), request.age_years()),
                  .sex = FromWire(request.sex())},
      .eye = FromWire(request.eye()),
      .allow_extrapolation = request.allow_extrapolation(),
      .measured_length_mm = IfSet(request.has_measured_length_mm(), request.measured_length_mm()),
      .heatmap = HeatmapAskedFor(request),
      .dicom_results =
          IfSet(request.dicom_results(), DicomResultsRequest{.research = request.dicom_research()}),
      .preview = request.preview(),
      .wait_for_room = delivery == Delivery::kStream,
      .other_record =
          IfSet(request.fhir(), DicomResultsRequest{.research = request.fhir_research()})};
}

void Refuse(const Error& error, v1::Estimate& reply, const Replied& done) {
  *reply.mutable_refusal() = ToWire(error);
  done(&error);
}

void AnswerPhoto(ModelRegistry& models, std::string_view method, const auto& request,
                 Delivery delivery, const Call& call, v1::Estimate& reply, const Replied& done) {
  reply.set_id(request.id());
  reply.set_eye(request.eye());
  std::shared_ptr<FundusService> service;
  FundusRequest parsed;
  try {
    service = models.Fundus(request.model());
    *reply.mutable_model() = ToWire(service->identity());
    parsed = Parse(request, delivery);
  } catch (const Error& error) {
    RefuseUnread(models, method, call, error, reply, done);
    return;
  }
  service->Estimate(parsed, call, [service, &request, &reply, done](Outcome<FundusAnswer> outcome) {
    if (const Error* error = std::get_if<Error>(&outcome)) {
      Refuse(*error, reply, done);
      return;
    }
    Encode(std::get<FundusAnswer>(std::move(outcome)), service->card(), reply);
    if (request.fhir())
      reply.set_fhir_observation(FhirObservation(Shown(request, reply, OriginOf(request.photo()))));
    done(nullptr);
  });
}

}  // namespace

void RefuseUnread(ModelRegistry& models, std::string_view method, const Call& call,
                  const Error& cause, v1::Estimate& reply, const Replied& done) {
  Refuse(models.monitor().Record(call, {.method = method}, &cause).value_or(cause), reply, done);
}

void Encode(FundusAnswer answer, const Card& card, v1::Estimate& wire) {
  wire.set_axial_length_mm(answer.estimate.axial_length_mm);
  wire.set_interval_low_mm(answer.estimate.interval_mm.low);
  wire.set_interval_high_mm(answer.estimate.interval_mm.high);
  wire.set_long_eye_probability(answer.estimate.long_eye_probability);
  if (const auto& length = answer.estimate.age_sex_length_mm) wire.set_age_sex_length_mm(*length);
  if (answer.anatomy) Encode(*answer.anatomy, *wire.mutable_anatomy());
  if (answer.discordance)
    wire.set_discordance(Link<v1::Estimate::Discordance>(kDiscordances).ToWire(answer.discordance));
  if (const auto& age = answer.subject.patient.age_years) wire.set_age_years(*age);
  wire.set_sex(ToWire(answer.subject.patient.sex));
  wire.set_eye(ToWire(answer.subject.eye));
  wire.set_dicom_report(std::move(answer.dicom.report));
  wire.set_dicom_heatmap(std::move(answer.dicom.heatmap));
  wire.set_crop_jpeg(std::move(answer.crop_jpeg));
  wire.set_device(DeviceName(answer.device));
  v1::Box& crop = *wire.mutable_crop();
  crop.set_left(answer.crop.left);
  crop.set_top(answer.crop.top);
  crop.set_width(answer.crop.width);
  crop.set_height(answer.crop.height);
  wire.mutable_warnings()->Assign(answer.warnings.begin(), answer.warnings.end());
  if (answer.heatmap) Encode(std::move(*answer.heatmap), card, *wire.mutable_heatmap());
}

void Answer(ModelRegistry& models, const v1::PredictRequest& request, const Call& call,
            v1::Estimate& reply, const Replied& done, Delivery delivery) {
  AnswerPhoto(models, "Fundus.Predict", request, delivery, call, reply, done);
}

void Answer(ModelRegistry& models, const v1::ExplainRequest& request, const Call& call,
            v1::Estimate& reply, const Replied& done) {
  AnswerPhoto(models, "Fundus.Explain", request, Delivery::kUnary, call, reply, done);
}

}  // namespace oculax
