#include <fstream>
#include <iostream>

#include "cli/archive/sweeps.h"
#include "cli/commands/commands.h"
#include "core/log.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"
#include "results/dicom/results.h"
#include "results/fundus/estimate_csv.h"
#include "results/reply_words.h"
#include "server/wire/api.h"
#include "service/fundus/archived_photo.h"
#include "service/ledger/measurements.h"

namespace oculax {
namespace {

struct BackfillOptions {
  PacsOptions pacs;
  FundusModelOptions model;
  LedgerSettings ledger;
  ArchivedPhotoOptions results;
  bool renew = false;
  bool dry_run = false;
  std::filesystem::path out;
};

// It keeps no list of its own: a photo is done once the PACS holds its report, whoever sent that.
class Backfill {
 public:
  explicit Backfill(BackfillOptions options)
      : options_(std::move(options)), sweeps_(options_.pacs), service_(options_.model.Load(), {}) {
    if (options_.dry_run) return;
    try {
      service_.RequireFitForRecords(
          {.research = options_.results.research || options_.results.shadow});
    } catch (const Error& error) {
      throw Error(Code::kUsage, "{}", error.what());
    }
    if (!options_.out.empty()) OpenCsv();
    if (options_.ledger.file.empty()) return;
    options_.results.ledger = &ledger_.emplace(options_.ledger);
    ledger_->Purge();
  }

  void Run() {
    if (ledger_)
      sweeps_.Run(options_.pacs.Lengths(options_.ledger.windows), "lengths",
                  std::bind_front(&Backfill::RecordLengths, this));
    const std::size_t studies =
        sweeps_.Run(options_.pacs.Photos(), "photos", std::bind_front(&Backfill::WorkOn, this));
    std::cout << std::format("Studies with photos: {}. Photos that had a result already: {}.\n",
                             studies, had_results_.load());
    if (options_.dry_run) {
      std::cout << std::format("Photos that would be examined: {}. Nothing was stored.\n",
                               estimated_.load());
    } else {
      std::cout << std::format(
          "Estimates: {}. Refusals: {}. Unreadable, or not fundus photos: {}. {}\n",
          estimated_.load(), refused_.load(), skipped_.load(),
          options_.results.shadow ? "Nothing was sent." : "The PACS holds the results.");
    }
    if (conflicts_ > 0)
      std::cout << std::format(
          "Photos left out, as the PACS lists them under another patient than their tags name: "
          "{}.\n",
          conflicts_.load());
    std::cout << Describe(ToWire(service_.identity())) << '\n';
    sweeps_.RequireComplete();
  }

 private:
  void OpenCsv() {
    const std::string heading = EstimateCsvHeading();
    if (!exists(options_.out)) WriteFile(options_.out, heading);
    const std::string start = ReadStart(options_.out);
    if (start.empty() || !heading.starts_with(start))
      throw Error(Code::kUsage, "--out is added to, and {} is no table of estimates.",
                  options_.out.string());
    csv_.open(options_.out, std::ios::app);
  }

  // With a ledger, a study that has not changed since it was finished costs the PACS nothing.
  bool Once(const std::string& role, const dicom::Match& study, const std::function<bool()>& work) {
    if (!ledger_) return work();
    const std::string name = ledger_->StudyName(role, study.place.study);
    if (ledger_->IsFinished(name, VersionOf(study))) return true;
    const bool complete = work();
    if (complete) ledger_->Finish(name, VersionOf(study));
    return complete;
  }

  bool RecordLengths(dicom::Link& link, const dicom::Match& study) {
    return Once("lengths", study, [&] {
      return sweeps_.Fetch(link, study, {"OAM"}, dicom::IsLengthClass, [&](std::string_view file) {
        RecordMeasurement(*ledger_, file, "", study.patient_id);
      });
    });
  }

  bool WorkOn(dicom::Link& link, const dicom::Match& study) {
    const std::string role =
        std::format("{} {} {} {}", service_.identity().sha256, options_.results.shadow,
                    options_.renew, CsvLine(options_.pacs.modalities));
    return Once(role, study, [&] {
      std::set<std::string> reported;
      if (!options_.results.shadow && !FindReported(link, study, reported)) return false;
      had_results_ += reported.size();
      if (options_.dry_run) return CountPhotos(link, study, reported);
      return sweeps_.Fetch(
          link, study, options_.pacs.modalities, dicom::IsPhotoClass,
          [&](std::string_view photo) { Estimate(link, study, photo); }, reported);
    });
  }

  bool FindReported(dicom::Link& link, const dicom::Match& study, std::set<std::string>& photos) {
    const std::string model = service_.identity().sha256;
    return sweeps_.Fetch(link, study, {"SR"}, dicom::IsReportClass, [&](std::string_view bytes) {
      Attempt([&] {  // Another maker's report may be damaged, and is none of ours.
        const dicom::File file(bytes);
        const auto report = dicom::AsOwnReport(file.tags());
        return report && (!options_.renew || report->model_sha256 == model) &&
               photos.emplace(report->photo_uid).second;
      });
    });
  }

  bool CountPhotos(dicom::Link& link, const dicom::Match& study,
                   const std::set<std::string>& reported) {
    for (const dicom::Match& part : dicom::PartsOf(link, study, options_.pacs.modalities)) {
      estimated_ +=
          std::ranges::count_if(dicom::InstancesOf(link, part), [&](const dicom::Match& one) {
            return !reported.contains(one.place.instance) &&
                   (one.sop_class.empty() || dicom::IsPhotoClass(one.sop_class));
          });
    }
    return true;
  }

  void Estimate(dicom::Link& link, const dicom::Match& study, std::string_view photo) {
    const Origin origin = OriginOf(photo);
    // A result copies the file's patient, and would be filed under an ID that the PACS has retired.
    if (IsListedElsewhere(origin, study.patient_id) && !origin.instance_uid.empty()) {
      ++conflicts_;
      return;
    }
    if (!std::holds_alternative<bool>(Attempt([&] {
          RequireDicomSource(PhotoFile(photo).header.dicom.get());
          return true;
        }))) {
      ++skipped_;
      return;
    }
    ArchivedPhoto done =
        EstimateArchived(service_, photo, options_.results, {.transport = "backfill"});
    // The report goes last, since it marks the photo as done.
    for (const std::string* file : {&done.files.heatmap, &done.files.report}) {
      if (!file->empty()) link.Store(*file);
    }
    const Error* refusal = std::get_if<Error>(&done.outcome);
    ++(!done.is_fundus ? skipped_ : refusal != nullptr ? refused_ : estimated_);
    if (!done.is_fundus || !csv_.is_open()) return;
    ShownEstimate shown{.origin = origin};
    *shown.reply.mutable_model() = ToWire(service_.identity());
    if (refusal != nullptr) *shown.reply.mutable_refusal() = ToWire(*refusal);
    if (refusal == nullptr)
      Encode(std::get<FundusAnswer>(std::move(done.outcome)), service_.card(), shown.reply);
    const std::scoped_lock lock(writing_);
    if (!(csv_ << EstimateCsvLine(shown) << std::flush))
      throw Error(Code::kFailed, "Cannot write {}.", options_.out.string());
  }

  BackfillOptions options_;
  Sweeps sweeps_;
  FundusService service_;
  std::optional<Ledger> ledger_;
  std::mutex writing_;
  std::ofstream csv_;
  std::atomic<std::size_t> had_results_ = 0;
  std::atomic<std::size_t> estimated_ = 0;
  std::atomic<std::size_t> refused_ = 0;
  std::atomic<std::size_t> skipped_ = 0;
  std::atomic<std::size_t> conflicts_ = 0;
};

}  // namespace

void AddBackfill(CLI::App& app) {
  const auto options = std::make_shared<BackfillOptions>();
  CLI::App& command =
      *app.add_subcommand("backfill", "Estimate a PACS's photos that have no result yet");
  command.footer(
      "Run it again to resume, or to catch up.\n\nExample:\n  oculax backfill --pacs "
      "PACS@127.0.0.1:4242 --model site.pt --from 2024-01-01 --dry-run");
  AddPacsOptions(command, options->pacs);
  AddFundusModelOptions(command, options->model);
  command.add_flag("--dry-run", options->dry_run,
                   "Count the photos, and neither fetch nor store any");
  command.add_flag("--heatmap", options->results.heatmap, "Store a heatmap with each report");
  command.add_flag("--renew", options->renew,
                   "Also estimate photos whose results are another model's");
  command.add_flag("--dicom-research", options->results.research,
                   "Store the numbers of a model that is not validated, marked as research");
  command.add_option("--out", options->out, "Also add a CSV line for each result here")
      ->type_name("FILE");
  CLI::Option* ledger = AddLedgerOptions(command, options->ledger);
  command
      .add_flag("--shadow", options->results.shadow,
                "Estimate with any model for the ledger, and store nothing")
      ->needs(ledger);
  command.callback([options] {
    SetLogLevel(LogLevel::kWarning);
    Backfill(*options).Run();
  });
}

}  // namespace oculax
