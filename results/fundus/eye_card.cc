#include "results/fundus/eye_card.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "results/fundus/estimate_csv.h"
#include "results/fundus/estimate_words.h"

namespace oculax {
namespace {

using v1::Refusal;

// What the refusal's own message does not already say.
const char* NextStep(Refusal::Reason reason) {
  switch (reason) {
    case Refusal::MISSING_INPUT:
      return "Fill in what is missing for this photo.";
    case Refusal::INVALID_INPUT:
      return "Correct that value for this photo.";
    case Refusal::AGE_OUT_OF_RANGE:
      return "Check the age. If it is right, allow ages outside the model's range.";
    case Refusal::UNSUPPORTED_FORMAT:
    case Refusal::CORRUPT:
    case Refusal::TOO_SMALL:
    case Refusal::TOO_LARGE:
      return "Export the original photo from the camera again, as JPEG or DICOM.";
    case Refusal::BLANK:
    case Refusal::NOT_FUNDUS:
      return "Check that this is the right file: a colour fundus photo, whole and uncropped.";
    case Refusal::IMPLAUSIBLE_ESTIMATE:
      return "Measure this eye with a biometer.";
    case Refusal::OVERLOADED:
    case Refusal::FAILED:
      return "Try again in a moment. If it goes on, tell whoever runs this server.";
    default:
      return "";
  }
}

std::string DiscordanceText(v1::Estimate::Discordance discordance, double measured_mm) {
  const std::string measured = std::format("Measured {:.2f} mm", measured_mm);
  if (discordance == v1::Estimate::AGREES) return measured + ": the photo and the biometer agree.";
  if (discordance == v1::Estimate::NEEDS_VALIDATED_MODEL)
    return measured + ". Only a validated model can say whether the photo agrees with that.";
  return std::format(
      "{}: {} than the photo suggests. Check the measurement, and look for a structural cause. One "
      "ordinary eye in twenty differs this much.",
      measured, discordance == v1::Estimate::MEASURED_LONGER ? "longer" : "shorter");
}

void DrawScale(const v1::Estimate& reply, std::optional<double> measured_mm,
               pugi::xml_node parent) {
  const double also = measured_mm.value_or(24);
  const int low =
      2 * static_cast<int>(std::floor(std::min({20.0, reply.interval_low_mm(), also}) / 2));
  const int high =
      2 * static_cast<int>(std::ceil(std::max({32.0, reply.interval_high_mm(), also}) / 2));
  const auto x = [&](double mm) { return Fixed(std::lerp(14, 366, (mm - low) / (high - low)), 1); };
  const pugi::xml_node svg = Add(parent, "svg",
                                 {{"class", "scale"},
                                  {"viewBox", measured_mm ? "0 -22 380 68" : "0 0 380 46"},
                                  {"role", "img"},
                                  {"aria-label", "The interval on a scale of millimetres"}});
  const auto path = [&](const char* kind, const std::string& steps) {
    Add(svg, "path", {{"class", kind}, {"d", steps}});
  };
  path("track", std::format("M{} 13H{}", x(low), x(high)));
  path("interval",
       std::format("M{} 13H{}", x(reply.interval_low_mm()), x(reply.interval_high_mm())));
  if (reply.has_age_sex_length_mm())
    path("age-sex", std::format("M{} 6v14", x(reply.age_sex_length_mm())));
  path("estimate", std::format("M{} 3v20", x(reply.axial_length_mm())));
  for (int mm = low; mm <= high; mm += high - low > 24 ? 4 : 2) {
    path("tick", std::format("M{} 22v5", x(mm)));
    Add(svg, "text", {{"x", x(mm)}, {"y", "41"}, {"text-anchor", "middle"}}, std::to_string(mm));
  }
  if (!measured_mm) return;
  path("measured", std::format("M{} 7l-6 -11h12z", x(*measured_mm)));
  Add(svg, "text",
      {{"x", x(std::clamp<double>(*measured_mm, low + 0.6, high - 0.6))},
       {"y", "-9"},
       {"text-anchor", "middle"}},
      "measured");
}

void DrawLandmarks(const v1::Estimate& reply, pugi::xml_node picture) {
  const pugi::xml_node svg = Add(picture, "svg",
                                 {{"class", "landmarks"},
                                  {"viewBox", "0 0 100 100"},
                                  {"role", "img"},
                                  {"aria-label", "A ring on the disc, and a cross on the fovea"}});
  const v1::Box& crop = reply.crop();
  const auto mark = [&](const v1::Anatomy::Point& point, std::string_view steps) {
    Add(svg, "path",
        {{"d", std::format("M{:.1f} {:.1f}{}", 100 * (point.x() - crop.left()) / crop.width(),
                           100 * (point.y() - crop.top()) / crop.height(), steps)}});
  };
  mark(reply.anatomy().disc(), "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0 -4 0");
  mark(reply.anatomy().fovea(), "m-2 0h4m-2 -2v4");
}

void DrawPicture(const v1::Estimate& reply, pugi::xml_node card) {
  const pugi::xml_node picture = Add(card, "div", {{"class", "picture"}});
  AddImage(picture, "The photo as the model saw it", "image/jpeg", reply.crop_jpeg());
  const v1::Heatmap& map = reply.heatmap();
  if (reply.has_heatmap()) {
    AddImage(picture,
             std::format("Heatmap: the brightest colour is {:g} mm for each 1% of the area",
                         map.scale_mm()),
             "image/png", map.crop_overlay_png())
        .append_attribute("class") = "heat";
  }
  if (!reply.has_anatomy()) return;
  DrawLandmarks(reply, picture);
  std::string key = "○ disc, + fovea.";
  if (const v1::Eye eye = reply.anatomy().eye(); eye != v1::EYE_UNSPECIFIED)
    key += std::format(" It looks like a {} eye.", eye == v1::EYE_OD ? "right" : "left");
  if (map.has_disc_share())
    key += ' ' + HeatByRegion(map.disc_share(), map.macula_share(), map.rest_share());
  Add(card, "p", {{"class", "key"}}, key);
}

void DrawResult(const v1::Estimate& reply, std::optional<double> measured_mm, pugi::xml_node card) {
  DrawPicture(reply, card);
  const pugi::xml_node figure = Add(card, "p", {{"class", "figure"}});
  Add(figure, "strong", {}, Fixed(reply.axial_length_mm(), 1) + " mm");
  Add(figure, "span", {},
      std::format("estimated; 95% interval {:.1f} to {:.1f}", reply.interval_low_mm(),
                  reply.interval_high_mm()));
  DrawScale(reply, measured_mm, card);
  if (reply.has_age_sex_length_mm())
    Add(card, "p", {}, WhatThePhotoAdded(reply.axial_length_mm(), reply.age_sex_length_mm(), 1));
  Add(card, "p", {}, ChanceOfLongEye(reply.long_eye_probability()));
  if (measured_mm) {
    const bool differs = reply.discordance() == v1::Estimate::MEASURED_LONGER ||
                         reply.discordance() == v1::Estimate::MEASURED_SHORTER;
    Add(card, "p", {{"class", differs ? "discordance alert" : "discordance"}},
        DiscordanceText(reply.discordance(), *measured_mm));
  }
  for (const std::string& warning : reply.warnings()) Add(card, "p", {{"class", "alert"}}, warning);
  const pugi::xml_node evidence = Add(card, "p", {{"class", "evidence"}});
  Add(evidence, "b", {}, reply.model().validated() ? "Validated model. " : "Model not validated. ");
  Add(evidence, "span", {},
      std::format("{} Never for lens implant calculation. ({}, {})", reply.model().evidence(),
                  reply.model().name(), reply.model().sha256().substr(0, 12)));
}

}  // namespace

std::string WhoseEye(const ShownEstimate& shown) {
  const v1::Estimate& reply = shown.reply;
  std::string text = shown.origin.patient_id.empty() ? "" : " · patient " + shown.origin.patient_id;
  if (reply.has_age_years()) text += std::format(" · {:.0f} years", std::floor(reply.age_years()));
  if (reply.sex() != v1::SEX_UNSPECIFIED)
    text += reply.sex() == v1::SEX_MALE ? " · male" : " · female";
  return text;
}

pugi::xml_node DrawEyeCard(const ShownEstimate& shown, pugi::xml_node parent) {
  const v1::Estimate& reply = shown.reply;
  const pugi::xml_node card =
      Add(parent, "article", {{"class", "eye"}, {"data-eye", EyeCell(reply.eye())}});
  constexpr std::array kTitles{"Eye not stated", "Right eye (OD)", "Left eye (OS)"};
  Add(card, "h2", {}, kTitles.at(v1::Eye_IsValid(reply.eye()) ? reply.eye() : 0));
  Add(card, "p", {{"class", "subject"}}, reply.id() + WhoseEye(shown));
  if (!reply.has_refusal()) {
    DrawResult(reply, shown.measured_mm, card);
    return card;
  }
  const pugi::xml_node refusal = Add(card, "div", {{"class", "refusal"}});
  Add(refusal, "strong", {}, "No estimate");
  Add(refusal, "p", {}, reply.refusal().message());
  Add(refusal, "p", {}, NextStep(reply.refusal().reason()));
  return card;
}

void DrawEyeCards(std::span<const ShownEstimate> all, pugi::xml_node parent) {
  const pugi::xml_node grid = Add(parent, "div", {{"class", "eyes"}});
  for (std::size_t i = 0; i < all.size(); ++i) {
    pugi::xml_node card = DrawEyeCard(all[i], grid);
    if (i + 1 < all.size() && WhoseEye(all[i]) != WhoseEye(all[i + 1]))
      card.append_attribute("data-last-of-patient") = "true";
  }
}

}  // namespace oculax
