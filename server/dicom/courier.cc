#include "server/dicom/courier.h"

#include <condition_variable>

#include "core/log.h"
#include "preprocessing/dicom/file.h"
#include "results/fundus/overlay.h"
#include "server/dicom/request_id.h"
#include "service/fundus/archived_photo.h"

namespace oculax::dicom {
namespace {

// Some archives give a lasting status for a passing fault.
constexpr int kRefusalsThatLast = 4;

}  // namespace

std::size_t ResultBytes(const DicomSettings& settings) {
  constexpr std::size_t kReportBytes = 65536;
  constexpr std::size_t kHeatmapBytes = std::size_t{4} * kCaptionedSide * kCaptionedSide;
  return kReportBytes + (settings.heatmaps && !settings.shadow ? kHeatmapBytes : 0);
}

Courier::Courier(const DicomSettings& settings, CurrentFundusService fundus, Spool& spool,
                 const Pacs& pacs, Ledger* ledger, DicomCounters& counters, Monitor& monitor,
                 Shutdown shutdown)
    : settings_(&settings),
      fundus_(std::move(fundus)),
      spool_(&spool),
      pacs_(&pacs),
      ledger_(ledger),
      counters_(&counters),
      monitor_(&monitor),
      shutdown_(std::move(shutdown)) {}

void Courier::Run() {
  while (const std::optional<std::string> key = spool_->Take(shutdown_.draining)) {
    try {
      Process(*key);
    } catch (...) {
      // The trouble may be this photo's alone, so it must not hold up the others.
      CountFailure(*key, CurrentError());
      spool_->Postpone(*key, std::chrono::seconds(settings_->retry_seconds));
    }
  }
}

void Courier::Process(const std::string& key) {
  bool has_results = !exists(spool_->PathOf(key, Part::kPhoto));
  if (!has_results && !spool_->RunUnlessFatal(key, [&] { has_results = MakeResults(key); }))
    SetAside(key, Part::kPhoto,
             {Code::kFailed, "The node kept dying while it worked on the photo."});
  if (has_results && settings_->shadow) {
    // They are from a run that was no shadow, and wait for the next such.
    spool_->Postpone(key, std::chrono::hours(1));
  } else if (has_results) {
    Deliver(key);
  } else {
    spool_->Finish(key);
  }
}

void Courier::SetAside(const std::string& key, Part part, const Error& cause) {
  spool_->SetAside(key, part);
  monitor_->Record({.transport = "dicom", .request_id = RequestIdIn(key)},
                   {.method = "Dicom.SetAside"}, &cause);
  LogFields(LogLevel::kWarning, "DICOM object set aside.",
            {{"request_id", RequestIdIn(key)}, {"cause", cause.what()}});
}

bool Courier::MakeResults(const std::string& key) {
  const std::string photo = ReadFile(spool_->PathOf(key, Part::kPhoto), kMaxPhotoBytes);
  const Call call{.cancellation = shutdown_.stopping,
                  .transport = "dicom",
                  .caller = std::string(File(photo).meta().Text(DCM_SourceApplicationEntityTitle)),
                  .request_id = RequestIdIn(key)};
  const ArchivedPhoto done = EstimateArchived(*fundus_(), photo,
                                              {.research = settings_->research,
                                               .heatmap = settings_->heatmaps,
                                               .shadow = settings_->shadow,
                                               .ledger = ledger_},
                                              call);
  const bool has_results = !done.files.report.empty();
  if (has_results) spool_->ReplacePhoto(key, done.files.report, done.files.heatmap);
  if (!done.is_fundus) ++counters_->skipped;
  if (const Error* error = std::get_if<Error>(&done.outcome)) {
    LogFields(LogLevel::kInfo,
              done.is_fundus ? "DICOM photo has no estimate." : "DICOM object skipped.",
              {{"request_id", call.request_id},
               {"caller", call.caller},
               {"reason", CodeName(error->code())}});
  } else if (settings_->shadow) {
    LogFields(LogLevel::kInfo, "DICOM photo estimated in shadow.",
              {{"request_id", call.request_id}});
  }
  return has_results;
}

void Courier::Deliver(const std::string& key) {
  const std::unique_ptr<Link> link = (*pacs_)();
  const auto connected = Attempt([&] {
    link->PrepareToStore();
    return true;
  });
  if (const Error* outage = std::get_if<Error>(&connected)) {
    CountFailure(key, *outage);
    WaitOutOutage();
    spool_->PutBack(key);
    return;
  }
  outage_delay_ = {};
  // Each object is tried, whatever became of the other.
  std::map<Part, Error> failures;
  for (const Part part : {Part::kReport, Part::kHeatmap}) {
    if (!exists(spool_->PathOf(key, part))) continue;
    try {
      link->Store(ReadFile(spool_->PathOf(key, part), kMaxPhotoBytes));
      spool_->Remove(key, part);
    } catch (const Error& error) {
      failures.emplace(part, error);
    }
  }
  if (failures.empty()) {
    spool_->Finish(key);
    ++counters_->delivered;
    LogFields(LogLevel::kInfo, "DICOM results delivered.", {{"request_id", RequestIdIn(key)}});
    return;
  }
  for (const auto& [part, error] : failures) {
    if (!IsRefusal(error.code())) throw Error(error);
  }
  if (spool_->CountRefusal(key) < kRefusalsThatLast) throw Error(failures.begin()->second);
  for (const auto& [part, error] : failures) SetAside(key, part, error);
  spool_->Finish(key);
}

// Errors that could quote the photo's tags have been reduced to their code by now.
void Courier::CountFailure(const std::string& key, const Error& error) {
  ++counters_->delivery_failures;
  LogFields(LogLevel::kWarning, "DICOM delivery will be tried again.",
            {{"request_id", RequestIdIn(key)}, {"cause", error.what()}});
}

// No other photo could be delivered either.
void Courier::WaitOutOutage() {
  outage_delay_ = NextDelay(outage_delay_, std::chrono::seconds(settings_->retry_seconds));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, shutdown_.draining, outage_delay_,
                                         [] { return false; });
}

}  // namespace oculax::dicom
