#include "cli/archive/cohort_run.h"

#include <iostream>

#include "cli/archive/dicom_folder.h"
#include "cli/archive/sweeps.h"
#include "cli/output/progress.h"
#include "cli/output/text_table.h"
#include "core/machine.h"
#include "core/outcome.h"
#include "models/screen/learned_screen.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"
#include "results/archive/cohort_tables.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

struct CohortFiles {
  fs::path table;
  fs::path conflicts;
  fs::path photos;
  fs::path whole;  // The folder that would be handed on.
};

class CohortRun {
 public:
  CohortRun(const ArchiveCohortOptions& options, const CohortFiles& files,
            const std::string& source)
      : options_(&options),
        table_{.flag = "--out", .path = files.table, .kind = "cohort", .source = source},
        conflicts_{.flag = "--out",
                   .path = files.conflicts,
                   .kind = "list of conflicts",
                   .source = source} {
    RequireSafeOutputs({table_, conflicts_}, {options.lengths.file}, options.overwrite);
    const fs::path key =
        weakly_canonical(options.ledger.key.empty() ? fs::path("/") : absolute(options.ledger.key));
    if (key.string().starts_with((weakly_canonical(absolute(files.whole)) / "").string()))
      throw Error(Code::kUsage,
                  "--hash-key must lie outside the cohort, or whoever gets the cohort can undo its "
                  "hashes.");
    RetainFreedMemory(kRetainedForPhotos);
    builder_.emplace(files.photos, options.ledger, options.no_screen ? nullptr : &BuiltInScreen());
    builder_->Begin("table", "");
    options.lengths.ReadInto(builder_->ledger(), "table");
  }

  CohortBuilder& builder() { return *builder_; }

  void Finish() {
    builder_->ForgetOthers(/*lengths_only=*/false);
    const CohortCounts counts = builder_->Settle();
    std::cout << std::format("Measured lengths: {}. Measurements that gave none: {}.\n\n",
                             counts.lengths, counts.unusable_measurements);
    PrintTable(ExclusionFlow(counts));
    std::size_t conflicts = 0;
    Write(conflicts_, ConflictCsvHeading(), [&](const PutText& put) {
      builder_->ForEachConflict([&](const CohortConflict& conflict) {
        ++conflicts;
        put(ConflictCsvLine(conflict));
      });
    });
    if (conflicts > 0)
      std::cout << std::format("Conflicts: {}, listed in {}.\n", conflicts,
                               conflicts_.path.string());
    const CohortCounts::Left paired =
        counts.steps.empty() ? counts.found : counts.steps.back().second;
    if (paired.photos == 0) {
      throw Error(
          Code::kMissingInput, "No photo could be paired, so no table was written.{}",
          counts.lengths == 0
              ? " If the biometer sends no DICOM measurements, give its export as --lengths."
              : " If the eyes should have lengths, check that the IDs are spelt alike, leading "
                "zeros included.");
    }
    const fs::path folder = absolute(table_.path).lexically_normal().parent_path();
    Write(table_, CohortCsvHeading(), [&](const PutText& put) {
      builder_->ForEachPair([&](const CohortPair& pair) { put(CohortCsvLine(pair, folder)); });
    });
    builder_->RemoveUnpairedCopies();
    std::cout << std::format(
        "Wrote {}: {} photos of {} patients.\n{}\n", table_.path.string(), paired.photos,
        paired.patients,
        options_->ledger.identified
            ? "It names its patients."
            : "It is pseudonymous, not anonymous: a retina still identifies its owner.");
  }

 private:
  static void Write(const Output& output, const std::string& heading,
                    const std::function<void(const PutText&)>& lines) {
    WriteInPieces(
        output.path,
        [&](const PutText& put) {
          put(heading);
          lines(put);
        },
        Access::kPrivate);
    output.MarkAsOwn();
  }

  const ArchiveCohortOptions* options_;
  Output table_;
  Output conflicts_;
  std::optional<CohortBuilder> builder_;
};

// One that is too large goes on as its start, and so counts as damaged.
std::string ReadObject(const fs::path& file) {
  return file_size(file) > kMaxPhotoBytes ? ReadStart(file) : ReadFile(file, kMaxPhotoBytes);
}

// Where a file's start names no class, its tags must.
bool IsOfClass(std::string_view bytes, bool (*wanted)(std::string_view)) try {
  return wanted(dicom::File(bytes).tags().Text(DCM_SOPClassUID));
} catch (const Error&) {
  return wanted(dicom::StorageClassIn(bytes.substr(0, 512)));
}

}  // namespace

void AddArchiveCohortOptions(CLI::App& command, ArchiveCohortOptions& options) {
  AddLengthTableOptions(command, options.lengths, "--lengths");
  command.add_flag("--identified", options.ledger.identified,
                   "Keep the patients' IDs and the DICOM files as they are");
  command.add_flag("--no-screen", options.no_screen,
                   "For pictures that are not retinas, such as drawings");
  AddOverwriteOption(command, options.overwrite);
  AddPairingOptions(command, options.ledger);
}

void CohortFromFolder(const fs::path& folder, const ArchiveCohortOptions& options) {
  if (!is_directory(folder)) throw Error(Code::kUsage, "{} is not a folder.", folder.string());
  const auto beside = [&](const char* ending) {
    return fs::path(options.out).replace_extension(ending);
  };
  CohortRun run(options,
                {options.out, beside(".conflicts.csv"), beside(".photos"), beside(".photos")},
                SourceAt({folder}));
  CohortBuilder& builder = run.builder();
  builder.Begin("folder", "");
  builder.ForgetOthers(/*lengths_only=*/false);
  std::size_t total = 0;
  ForEachDicomFile(folder, dicom::IsPhotoClass, [&](const auto& files) { total += files.size(); });
  const auto read = [&](const std::vector<fs::path>& files, auto wanted, auto add) {
    ParallelFor(files.size(), [&](std::size_t i) {
      const std::string bytes = ReadObject(files[i]);
      if (IsOfClass(bytes, wanted)) (builder.*add)(bytes, {.study = "folder", .path = files[i]});
    });
  };
  ForEachDicomFile(folder, dicom::IsLengthClass, [&](const auto& files) {
    read(files, dicom::IsLengthClass, &CohortBuilder::AddMeasurement);
  });
  Progress progress;
  std::size_t done = 0;
  ForEachDicomFile(folder, dicom::IsPhotoClass, [&](const auto& files) {
    read(files, dicom::IsPhotoClass, &CohortBuilder::AddPhoto);
    done += files.size();
    progress.Show(static_cast<double>(done) / static_cast<double>(total + 1),
                  std::format("{} of {} photos", done, total));
  });
  progress.Hide();
  run.Finish();
}

void CohortFromPacs(const PacsOptions& pacs, const ArchiveCohortOptions& options) {
  const dicom::StudyRange lengths = pacs.Lengths(options.ledger.windows);
  const dicom::StudyRange photos = pacs.Photos();
  Sweeps sweeps(pacs);
  // The cohort becomes what this run finds, so other dates may not replace it unasked.
  const std::string source =
      std::format("{} {} {} {}", pacs.pacs.address, IsoDate(photos.from),
                  pacs.to ? IsoDate(*pacs.to) : "", CsvLine(photos.modalities));
  CohortRun run(options,
                {options.out / "cohort.csv", options.out / "conflicts.csv", options.out / "photos",
                 options.out},
                source);
  CohortBuilder& builder = run.builder();
  Ledger& ledger = builder.ledger();
  // IDs under which the PACS lists objects that spell them otherwise, as if it dropped letters.
  std::set<std::string> respelt_ids;
  std::mutex mutex;
  const auto pull = [&](dicom::Link& link, const dicom::Match& study,
                        const dicom::StudyRange& range, const std::string& version, auto wanted,
                        auto add) {
    const CohortBuilder::Source source{
        ledger.StudyName(&range == &lengths ? "lengths" : "photos", study.place.study),
        study.patient_id};
    if (!builder.Begin(source.study, version)) return true;
    bool respelt = false;
    const bool complete =
        sweeps.Fetch(link, study, range.modalities, wanted, [&](std::string_view file) {
          respelt |= OriginOf(file).patient_id != study.patient_id;
          (builder.*add)(file, source);
        });
    if (complete && !respelt) ledger.Finish(source.study, version);
    const std::scoped_lock lock(mutex);
    if (respelt) respelt_ids.insert(study.patient_id);
    return complete;
  };
  const std::size_t measured =
      sweeps.Run(lengths, "lengths", [&](dicom::Link& link, const dicom::Match& study) {
        return pull(link, study, lengths, VersionOf(study), dicom::IsLengthClass,
                    &CohortBuilder::AddMeasurement);
      });
  builder.ForgetOthers(/*lengths_only=*/true);
  const std::set<std::string> unsearchable = respelt_ids;
  std::atomic<std::size_t> unmeasured = 0;
  const std::size_t photographed =
      sweeps.Run(photos, "photos", [&](dicom::Link& link, const dicom::Match& study) {
        const bool comparable =
            study.date && !study.patient_id.empty() && !unsearchable.contains(study.patient_id);
        const std::optional<std::string> near =
            comparable ? ledger.LengthsNear(study.patient_id, *study.date) : VersionOf({});
        if (!near) ++unmeasured;
        return !near || pull(link, study, photos,
                             std::format("{} {} {} {}", VersionOf(study), *near, options.no_screen,
                                         CsvLine(photos.modalities)),
                             dicom::IsPhotoClass, &CohortBuilder::AddPhoto);
      });
  std::cout << std::format(
      "Studies with lengths: {}. Studies with photos: {}, of which {} were not fetched, as the "
      "patient has no length near.\n",
      measured, photographed, unmeasured.load());
  const Outcome<bool> finished = Attempt([&] {
    run.Finish();
    return true;
  });
  sweeps.RequireComplete();
  if (const Error* error = std::get_if<Error>(&finished)) throw Error(*error);
}

}  // namespace oculax
