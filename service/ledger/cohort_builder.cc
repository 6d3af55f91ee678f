#include "service/ledger/cohort_builder.h"

#include <dirent.h>
#include <regex>

#include <sys/file.h>
#include "core/outcome.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"
#include "results/fundus/jpeg_writer.h"
#include "service/ledger/measurements.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;
using Row = Database::Row;

constexpr const char* kIndex = "index.sqlite";
constexpr std::size_t kNameLength = 24;
constexpr std::size_t kIssuerLength = 8;

std::shared_ptr<void> Claimed(const fs::path& folder) {
  MakeFolderFor(folder / kIndex, Access::kPrivate);
  if (!is_empty(folder) && !exists(folder / kIndex))
    throw Error(Code::kUsage, "The cohort's photos would go into {}, which holds other files.",
                folder.string());
  DIR* opened = opendir(folder.c_str());
  if (opened == nullptr) throw Error(Code::kFailed, "Cannot open {}.", folder.string());
  const std::shared_ptr<DIR> lock(opened, closedir);
  if (flock(dirfd(opened), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error(Code::kFailed, "Another run is writing to {}.", folder.string());
  return lock;
}

LedgerSettings Within(const fs::path& folder, LedgerSettings settings) {
  settings.file = folder / kIndex;
  return settings;
}

bool IsOtherEye(const std::optional<Anatomy>& anatomy, std::optional<Eye> tagged) {
  return anatomy && anatomy->eye && anatomy->eye_is_certain && anatomy->eye != tagged;
}

}  // namespace

CohortBuilder::CohortBuilder(const fs::path& folder, LedgerSettings settings, const Screen* screen)
    : folder_(absolute(folder)),
      screen_(screen),
      lock_(Claimed(folder)),
      ledger_(Within(folder, std::move(settings))) {
  // A power cut may lose the last entries, which the next run makes again.
  ledger_.With([](Database& index) {
    index.RunScript(
        "PRAGMA synchronous = NORMAL; CREATE TEMP TABLE begun (study TEXT PRIMARY KEY)");
  });
}

bool CohortBuilder::Begin(const std::string& study, std::string_view version) {
  const bool finished = ledger_.IsFinished(study, version);
  ledger_.With([&](Database& index) {
    index.Transaction([&] {
      index.Run("INSERT OR IGNORE INTO begun VALUES (?)", {study});
      if (finished) return;
      index.Run("DELETE FROM studies WHERE study = ?", {study});
      index.Run("DELETE FROM lengths WHERE study = ?", {study});
      index.Run("DELETE FROM photos WHERE study = ?", {study});
    });
  });
  return !finished;
}

void CohortBuilder::ForgetOthers(bool lengths_only) {
  ledger_.With([&](Database& index) {
    index.Transaction([&] {
      index.RunScript(R"(
DELETE FROM studies WHERE study IN (SELECT study FROM lengths) AND study NOT IN begun;
DELETE FROM lengths WHERE study NOT IN begun)");
      if (!lengths_only)
        index.RunScript(
            "DELETE FROM studies WHERE study NOT IN begun; DELETE FROM photos WHERE study NOT IN "
            "begun");
    });
  });
}

void CohortBuilder::AddMeasurement(std::string_view bytes, const Source& source) {
  RecordMeasurement(ledger_, bytes, source.study, source.listed_id);
}

void CohortBuilder::AddPhoto(std::string_view bytes, const Source& source) {
  PhotoEntry entry{.origin = OriginOf(bytes), .study = source.study};
  if (entry.origin.instance_uid.empty()) entry.origin.instance_uid = Sha256(bytes);
  if (entry.origin.device.starts_with(dicom::kManufacturer)) return;
  const Outcome<PhotoFile> opened = Attempt([&] { return PhotoFile(bytes); });
  if (const Error* error = std::get_if<Error>(&opened)) {
    const Code code = error->code();
    if (!IsRefusal(code)) throw Error(*error);
    const bool other_kind =
        code == Code::kNotFundus || code == Code::kNotColour || code == Code::kTooSmall;
    entry.flaw = other_kind ? Exclusion::kNotFundus : Exclusion::kUnreadable;
  } else {
    Examine(std::get<PhotoFile>(opened), source, entry);
  }
  ledger_.Add(entry);
}

void CohortBuilder::Examine(const PhotoFile& file, const Source& source, PhotoEntry& entry) {
  std::vector<std::string> disagreements;
  const dicom::Dataset& tags = file.header.dicom->tags();
  entry.subject = CompleteFromDicom({}, *file.header.dicom, disagreements);
  const std::optional<Eye> of_series = ParseEye(tags.Text(DCM_Laterality));
  if (!entry.subject.patient.age_years || !entry.subject.patient.sex) {
    entry.flaw = Exclusion::kIncompleteTags;
  } else if (IsListedElsewhere(entry.origin, source.listed_id)) {
    entry.flaw = Exclusion::kListedElsewhere;
  } else if (of_series && of_series != entry.subject.eye) {
    entry.flaw = Exclusion::kOtherEye;
  }
  if (entry.flaw) return;
  // Until it is examined it may not be paired, whatever lengths come later.
  entry.flaw = Exclusion::kRefused;
  if (!ledger_.HasLengthFor(entry.origin, entry.subject)) return;
  const bool identified = ledger_.settings().identified;
  std::string copy;
  try {
    if (!identified) copy = CohortCopy(file, screen_);
    // The very pixels that training will judge.
    const PreparedPhoto photo =
        screen_ != nullptr ? PreparePhoto(identified ? file : PhotoFile(copy), {}, *screen_)
                           : PrepareUnscreened(identified ? file.bytes : copy, {});
    entry.pixels = Sha256({reinterpret_cast<const char*>(photo.rgb.data()), photo.rgb.size()});
    entry.flaw = IsOtherEye(photo.anatomy, entry.subject.eye) ? std::optional(Exclusion::kOtherEye)
                                                              : std::nullopt;
  } catch (const Error& error) {
    if (!IsRefusal(error.code())) throw;
  }
  if (entry.flaw) return;
  if (identified && !source.path.empty()) {
    entry.image = absolute(source.path);
    return;
  }
  entry.image = Sha256(ledger_.pseudonyms().Of("instance", entry.origin.instance_uid))
                    .substr(0, kNameLength) +
                (identified ? ".dcm" : ".jpg");
  WriteFile(folder_ / entry.image, identified ? file.bytes : copy);
}

CohortCounts CohortBuilder::Settle() {
  CohortCounts counts;
  ledger_.With([&](Database& index) {
    index.Transaction([&] {
      index.Run("SELECT DISTINCT id FROM photos", {},
                [&](const Row& row) { ledger_.PairPatient(index, row.Text(0)); });
      index.Run(R"(
UPDATE photos SET exclusion = ? WHERE exclusion ISNULL AND pixels IN (
  SELECT pixels FROM photos WHERE image != '' GROUP BY pixels
  HAVING count(DISTINCT id || ' ' || issuer || ' ' || eye) > 1))",
                {kExclusions.Of(Exclusion::kSharedPhoto)});
    });
    index.Run("SELECT count(mm), count(*) - count(mm) FROM lengths", {}, [&](const Row& row) {
      counts.lengths = row.Get<std::size_t>(0);
      counts.unusable_measurements = row.Get<std::size_t>(1);
    });
    const auto left_without = [&](const std::string& exclusions) {
      CohortCounts::Left left;
      index.Run(
          "SELECT count(*), count(DISTINCT nullif(id, '') || ' ' || issuer) FROM photos "
          "WHERE exclusion ISNULL OR NOT instr(?, exclusion)",
          {exclusions},
          [&](const Row& row) { left = {row.Get<std::size_t>(0), row.Get<std::size_t>(1)}; });
      return left;
    };
    std::string exclusions;
    counts.found = left_without(exclusions);
    for (std::size_t before = counts.found.photos; const std::string& name : kExclusions.All()) {
      const CohortCounts::Left left = left_without(exclusions += ' ' + name);
      if (std::exchange(before, left.photos) != left.photos)
        counts.steps.emplace_back(kExclusions.Parse(name), left);
    }
  });
  return counts;
}

std::string CohortBuilder::PatientName(const std::string& id, const std::string& issuer) const {
  const bool whole = ledger_.settings().identified;
  return Origin{.patient_id = id, .issuer = whole ? issuer : issuer.substr(0, kIssuerLength)}
      .QualifiedId();
}

void CohortBuilder::ForEachPair(const std::function<void(const CohortPair&)>& use) {
  ledger_.With([&](Database& index) {
    index.Run(
        "SELECT image, id, issuer, eye, age, sex, days_apart, measured, source, lens, camera FROM "
        "photos "
        "WHERE exclusion ISNULL ORDER BY id, issuer, day, eye, instance",
        {}, [&](const Row& row) {
          use({.image = folder_ / row.Text(0),
               .patient = PatientName(row.Text(1), row.Text(2)),
               .eye = row.Get<Eye>(3),
               .details = {.age_years = row.Get(4), .sex = row.Get<Sex>(5)},
               .length = {.claim = {.day = row.Get<int>(6)},
                          .mm = row.Get(7),
                          .source = row.Get<LengthSource>(8),
                          .lens = kLensStatuses.Parse(row.Text(9))},
               .camera = row.Text(10)});
        });
  });
}

void CohortBuilder::ForEachConflict(const std::function<void(const CohortConflict&)>& use) {
  ledger_.With([&](Database& index) {
    index.Run(
        "SELECT id, issuer, instance, eye, exclusion FROM photos WHERE exclusion NOTNULL "
        "ORDER BY id, issuer, day, instance",
        {}, [&](const Row& row) {
          const Exclusion cause = kExclusions.Parse(row.Text(4));
          if (IsConflict(cause))
            use({PatientName(row.Text(0), row.Text(1)), row.Text(2), row.Maybe<Eye>(3), cause});
        });
  });
}

void CohortBuilder::RemoveUnpairedCopies() {
  const std::regex own_name(R"([0-9a-f]{24}\.(jpg|dcm)(\.oculax\.partial)?)");
  ledger_.With([&](Database& index) {
    // A later run may find the conflict mended, and must then fetch the photo again.
    index.RunScript(R"(
DELETE FROM studies WHERE study IN (SELECT study FROM photos WHERE image != '' AND exclusion NOTNULL);
CREATE TEMP TABLE paired (image TEXT PRIMARY KEY);
INSERT OR IGNORE INTO paired SELECT image FROM photos WHERE exclusion ISNULL)");
    for (const auto& entry : fs::directory_iterator(folder_)) {
      const std::string name = entry.path().filename();
      if (std::regex_match(name, own_name) &&
          index.Text("SELECT 1 FROM paired WHERE image = ?", {name}).empty())
        fs::remove(entry);
    }
  });
}

}  // namespace oculax
