#include "cli/batch/estimate_printer.h"

#include <iostream>

#include "preprocessing/dicom/subject.h"
#include "results/fundus/estimate_csv.h"
#include "results/fundus/estimate_words.h"
#include "results/fundus/eye_card.h"
#include "results/fundus/observation.h"
#include "results/html/printable_page.h"

namespace oculax {
namespace {

constexpr std::size_t kMostPhotosInReport = 500;

std::string_view Verdict(v1::Estimate::Discordance discordance) {
  switch (discordance) {
    case v1::Estimate::AGREES:
      return "lies within the interval";
    case v1::Estimate::MEASURED_LONGER:
      return "is longer than the interval; check the measurement and the eye";
    case v1::Estimate::MEASURED_SHORTER:
      return "is shorter than the interval; check the measurement and the eye";
    default:
      return "was not compared, as that needs a validated model";
  }
}

// Names the age, sex and eye that were used, if a DICOM file supplied any of them.
std::string SubjectLine(const PhotoItem& item, const v1::Estimate& reply) {
  const Subject used{.patient = {.age_years = IfSet(reply.has_age_years(), reply.age_years()),
                                 .sex = FromWire(reply.sex())},
                     .eye = FromWire(reply.eye())};
  const std::string text = Describe(used);
  if (text.empty() || text == Describe(Subject{.patient = item.patient, .eye = item.eye}))
    return "";
  return std::format("  Taken as: {}.\n", text);
}

std::string Text(const PhotoItem& item, const v1::Estimate& reply, const PhotoFiles& files) {
  if (reply.has_refusal()) return std::format("{}: {}\n", reply.id(), Describe(reply.refusal()));
  std::string text =
      std::format("{}: {:.2f} mm (95% interval {:.2f} to {:.2f})\n", reply.id(),
                  reply.axial_length_mm(), reply.interval_low_mm(), reply.interval_high_mm());
  text += "  ";
  if (reply.has_age_sex_length_mm())
    text += WhatThePhotoAdded(reply.axial_length_mm(), reply.age_sex_length_mm(), 2) + ' ';
  text += ChanceOfLongEye(reply.long_eye_probability()) + '\n' + SubjectLine(item, reply);
  if (item.measured_length_mm) {
    text += std::format("  The measured {:.2f} mm {}.\n", *item.measured_length_mm,
                        Verdict(reply.discordance()));
  }
  for (const std::string& warning : reply.warnings()) text += std::format("  {}\n", warning);
  if (!files.dicom_report.path.empty()) {
    text += std::format("  DICOM results {}{}\n", files.dicom_report.path.string(),
                        reply.has_heatmap() ? " and " + files.dicom_heatmap.path.string() : "");
  }
  if (files.overlay.path.empty()) return text;
  const v1::Heatmap& map = reply.heatmap();
  text += std::format(
      "  Heatmap {}, from its baseline: photo {:+.3f} mm, age {:+.3f}, sex {:+.3f}; completeness "
      "error {:+.3f} at {} steps\n",
      files.overlay.path.string(), map.photo_mm(), map.age_mm(), map.sex_mm(),
      map.completeness_error_mm(), map.steps());
  if (!map.has_disc_share()) return text;
  return std::format("{}  {}\n", text,
                     HeatByRegion(map.disc_share(), map.macula_share(), map.rest_share()));
}

}  // namespace

EstimatePrinter::EstimatePrinter(PrintOptions options, const PhotoList& photos,
                                 const std::string& fingerprint)
    : options_(std::move(options)), count_(photos.size()) {
  if (!options_.report.path.empty() && count_ > kMostPhotosInReport)
    throw Error(Code::kUsage, "--report is for up to {} photos. For more, use --out.",
                kMostPhotosInReport);
  if (options_.out.path.empty()) return;
  file_.emplace(options_.out.path, fingerprint, Sha256(photos.versions()),
                options_.json ? "" : EstimateCsvHeading());
  printed_ = file_->items();
  tally_ = file_->tally();
}

// One missing photo gets a row that says so. If the last good one has gone too, so has their disk.
void EstimatePrinter::RequirePhotosInReach(const PhotoItem& item) {
  if (!item.problem) {
    if (is_regular_file(item.path)) last_read_ = item.path;
  } else if (item.problem->code() == Code::kFailed && !last_read_.empty() &&
             ReadStart(last_read_).empty() && file_) {
    throw Error(Code::kFailed,
                "The photos can no longer be read. When they can, run this again to resume. {}",
                item.problem->what());
  }
}

void EstimatePrinter::Print(const PhotoItem& item, v1::Estimate& reply, const PhotoFiles& files) {
  RequirePhotosInReach(item);
  reply.set_id(item.path.string());
  if (item.problem) *reply.mutable_refusal() = ToWire(*item.problem);
  if (!item.warning.empty()) reply.add_warnings(item.warning);
  tally_.Count(reply.refusal().reason());
  if (!reply.has_refusal())
    model_ = std::format("{} Ran on {}.\n", Describe(reply.model()), reply.device());
  const auto shown = [&] {
    return Shown(WithoutPhoto<v1::PredictRequest>(item), reply, item.origin);
  };
  // The server's own Observation cannot name a table's patient.
  const auto json = [&] {
    return options_.fhir ? FhirObservation(shown()) + '\n' : JsonLine(reply);
  };
  if (!options_.report.path.empty()) {
    cards_.push_back(shown());
    reply.clear_crop_jpeg();
    if (reply.has_heatmap()) reply.mutable_heatmap()->clear_crop_overlay_png();
  }
  if (file_) {
    file_->Append(
        options_.json
            ? json()
            : EstimateCsvLine(shown(), reply.has_refusal() ? "" : files.overlay.path.string(),
                              file_->heading()),
        tally_);
  } else {
    progress_.Hide();
    std::cout << (options_.json ? json() : Text(item, reply, files)) << std::flush;
  }
  ++printed_;
  progress_.Show(static_cast<double>(printed_) / static_cast<double>(count_),
                 std::format("{} of {} photos", printed_, count_));
}

void EstimatePrinter::Finish() {
  progress_.Hide();
  if (printed_ != count_)
    throw Error(Code::kFailed, "{} of {} photos were answered. Did the table change meanwhile?",
                printed_, count_);
  if (file_) file_->Finish();
  options_.out.MarkAsOwn();
  if (!options_.report.path.empty()) {
    options_.report.Write(PrintablePage("Axial length estimates",
                                        [&](pugi::xml_node body) { DrawEyeCards(cards_, body); }));
  }
  if (!options_.json) std::cout << model_;
  tally_.Exit();
}

}  // namespace oculax
