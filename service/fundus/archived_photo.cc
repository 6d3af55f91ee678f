#include "service/fundus/archived_photo.h"

#include "models/network/photo_marks.h"
#include "results/fundus/jpeg_writer.h"
#include "service/ledger/accuracy.h"

namespace oculax {
namespace {

// As the file itself, or as the copy that a pseudonymous cohort holds.
bool WasFittedOn(const Card& card, std::string_view photo) {
  return !card.fitted_photos.empty() &&
         (HoldsMark(card.fitted_photos, MarkOf(photo)) ||
          HoldsMark(card.fitted_photos, MarkOf(CohortCopy(photo, nullptr))));
}

PhotoEntry EntryFor(const FundusService& service, std::string_view photo,
                    const Outcome<FundusAnswer>& outcome) {
  PhotoEntry entry{.origin = OriginOf(photo), .model = LedgerName(service.identity())};
  if (const auto* answer = std::get_if<FundusAnswer>(&outcome)) {
    entry.subject = answer->subject;
    entry.estimate_mm = answer->estimate.axial_length_mm;
    entry.interval_mm = answer->estimate.interval_mm;
    entry.fitted = WasFittedOn(service.card(), photo);
  } else {
    entry.flaw = Exclusion::kRefused;
  }
  return entry;
}

}  // namespace

ArchivedPhoto EstimateArchived(FundusService& service, std::string_view photo,
                               const ArchivedPhotoOptions& options, const Call& call) {
  const DicomResultsRequest record{.research = options.research || options.shadow};
  // After a reload to a model that is not fit, photos wait for one that is.
  service.RequireFitForRecords(record);
  FundusRequest request{.photo = photo, .wait_for_room = true};
  (options.shadow ? request.other_record : request.dicom_results) = record;
  if (options.heatmap && !options.shadow)
    request.heatmap = HeatmapRequest{.overlay_png = false, .optional = true};
  ArchivedPhoto done{.outcome = Await<FundusAnswer>(
                         [&](const auto& then) { service.Estimate(request, call, then); }),
                     .is_fundus = true};
  if (auto* answer = std::get_if<FundusAnswer>(&done.outcome)) {
    done.files = std::exchange(answer->dicom, {});
  } else {
    const auto& error = std::get<Error>(done.outcome);
    if (!IsRefusal(error.code()))
      throw Error(error.code(), "The estimate ended as {}.", CodeName(error.code()));
    std::optional<std::string> report = service.ReportRefusal(photo, error);
    done.is_fundus = report.has_value();
    if (report && !options.shadow) done.files.report = std::move(*report);
  }
  if (done.is_fundus && options.ledger != nullptr)
    options.ledger->Add(EntryFor(service, photo, done.outcome));
  return done;
}

}  // namespace oculax
