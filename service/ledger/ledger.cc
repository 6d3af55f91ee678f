#include "service/ledger/ledger.h"

#include <cmath>
#include <set>

#include "core/files.h"

namespace oculax {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kApplicationId = "1868786808";  // "oclx"

// Eyes, sexes and sources are their enums' numbers, and exclusions and lenses their names.
constexpr const char* kSchema = R"(
PRAGMA application_id = 1868786808;
PRAGMA user_version = 1;
CREATE TABLE site (key_check TEXT);
CREATE TABLE studies (study TEXT PRIMARY KEY, version TEXT, recorded INTEGER) WITHOUT ROWID;
CREATE TABLE lengths (
  instance TEXT, eye INTEGER, study TEXT, recorded INTEGER,
  id TEXT, issuer TEXT, birth TEXT, sex INTEGER, day INTEGER,
  mm REAL, source INTEGER, lens TEXT, PRIMARY KEY (instance, eye));
CREATE TABLE photos (
  instance TEXT, model TEXT, study TEXT, recorded INTEGER,
  id TEXT, issuer TEXT, birth TEXT, sex INTEGER, day INTEGER,
  eye INTEGER, age REAL, month TEXT, camera TEXT, flaw TEXT, image TEXT, pixels TEXT,
  estimate REAL, low REAL, high REAL, fitted INTEGER,
  exclusion TEXT, measured REAL, days_apart INTEGER, source INTEGER, lens TEXT,
  PRIMARY KEY (instance, model));
CREATE INDEX lengths_by_id ON lengths (id);
CREATE INDEX lengths_by_study ON lengths (study);
CREATE INDEX photos_by_id ON photos (id);
CREATE INDEX photos_by_study ON photos (study);
CREATE INDEX photos_by_pixels ON photos (pixels) WHERE pixels != '';)";

using Row = Database::Row;

auto Today() {
  return std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now())
      .time_since_epoch()
      .count();
}

// From the first four columns.
Claim ClaimIn(const Row& row) {
  return {.issuer = row.Text(0),
          .birth = row.Text(1),
          .sex = row.Maybe<Sex>(2),
          .day = row.Get<int>(3)};
}

std::vector<DatedLength> LengthsOf(Database& database, const std::string& id) {
  std::vector<DatedLength> lengths;
  database.Run(
      "SELECT issuer, birth, sex, day, eye, mm, source, lens FROM lengths "
      "WHERE id = ? AND mm NOTNULL ORDER BY day, eye, mm, instance",
      {id}, [&](const Row& row) {
        lengths.push_back({ClaimIn(row), row.Get<Eye>(4), row.Get(5), row.Get<LengthSource>(6),
                           kLensStatuses.Parse(row.Text(7))});
      });
  return lengths;
}

std::optional<std::string> NameOf(std::optional<Exclusion> exclusion) {
  return exclusion ? std::optional(kExclusions.Of(*exclusion)) : std::nullopt;
}

// The tags' own lack comes before any finding of the screen.
std::optional<Exclusion> FlawOf(const PhotoEntry& photo) {
  const bool pairable = !photo.origin.patient_id.empty() && photo.origin.date && photo.subject.eye;
  if (pairable || (photo.flaw && photo.flaw < Exclusion::kIncompleteTags)) return photo.flaw;
  return Exclusion::kIncompleteTags;
}

}  // namespace

void RequireLedger(Database& database, const std::filesystem::path& file) {
  if (database.Text("PRAGMA application_id") != kApplicationId)
    throw Error(Code::kUsage, "{} is not a ledger of oculax's.", file.string());
  if (std::stoi(database.Text("PRAGMA user_version")) > kFormatVersion)
    throw Error(Code::kFailed, "{} was written by a newer oculax.", file.string());
}

Ledger::Ledger(LedgerSettings settings)
    : settings_(std::move(settings)),
      pseudonyms_(settings_.identified ? Pseudonyms() : Pseudonyms(settings_.key)),
      database_(settings_.file) {
  const std::string key_check = pseudonyms_.Of("check", "none");
  database_.Transaction([&] {
    if (database_.Text("SELECT count(*) FROM sqlite_schema") != "0") return;
    database_.RunScript(kSchema);
    database_.Run("INSERT INTO site VALUES (?)", {key_check});
  });
  RequireLedger(database_, settings_.file);
  if (database_.Text("SELECT key_check FROM site") != key_check) {
    throw Error(Code::kUsage,
                "{} was written under another hash key, or with another choice of --identified. "
                "Give the same, or name a new place to write to.",
                settings_.file.string());
  }
  database_.RunScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON");
}

void Ledger::With(const std::function<void(Database&)>& use) {
  const std::scoped_lock lock(mutex_);
  use(database_);
}

Claim Ledger::ClaimOf(const Origin& origin) const {
  // With the ID, so that two patients' hashes do not show that they share a birthday.
  const std::string birth =
      origin.birth_date ? IsoDate(*origin.birth_date) + ' ' + origin.patient_id : "";
  return {.issuer = pseudonyms_.Of("issuer",
                                   origin.issuer.empty() ? Spelt(settings_.issuer) : origin.issuer),
          .birth = pseudonyms_.Of("birth", birth),
          .sex = origin.sex,
          .day = pseudonyms_.DayOf(origin.date.value_or(Date()), origin.patient_id)};
}

void Ledger::Add(const PhotoEntry& photo) {
  const Origin& origin = photo.origin;
  const Claim claim = ClaimOf(origin);
  const std::string id = IdOf(origin);
  const std::string instance = pseudonyms_.Of("instance", origin.instance_uid);
  const std::optional<std::string> flaw = NameOf(FlawOf(photo));
  // Only a server's reports need the calendar.
  const std::string month =
      origin.date && !photo.model.empty() ? IsoDate(*origin.date).substr(0, 7) : "";
  std::optional<double> age = photo.subject.patient.age_years;
  if (age) age = std::floor(*age * 10) / 10;
  const std::scoped_lock lock(mutex_);
  database_.Transaction([&] {
    const std::string former = database_.Text(
        "SELECT id FROM photos WHERE instance = ? AND model = ?", {instance, photo.model});
    database_.Run(
        "REPLACE INTO photos VALUES (?,?,?,?, ?,?,?,?,?, ?,?,?,?,?14,?,?, ?,?,?,?, "
        "?14,NULL,NULL,NULL,NULL)",
        {instance,
         photo.model,
         photo.study,
         Today(),
         id,
         claim.issuer,
         claim.birth,
         claim.sex,
         claim.day,
         photo.subject.eye,
         age,
         month,
         origin.device,
         flaw,
         photo.image,
         photo.pixels,
         photo.estimate_mm,
         photo.interval_mm.low,
         photo.interval_mm.high,
         photo.fitted});
    for (const std::string& changed : std::set{former, id}) PairPatient(database_, changed);
  });
}

void Ledger::Add(const Biometry& biometry, const std::string& study) {
  const Origin& origin = biometry.origin;
  const Claim claim = ClaimOf(origin);
  const std::string id = IdOf(origin);
  // A table's row has no UID, so its content names it.
  const std::string instance = pseudonyms_.Of(
      "instance", !origin.instance_uid.empty()
                      ? origin.instance_uid
                      : std::format("{} {} {} {} {} {}", origin.QualifiedId(), claim.day,
                                    claim.birth, origin.sex ? SexName(*origin.sex) : "",
                                    biometry.eyes[0].axial_length_mm.value_or(0),
                                    biometry.eyes[1].axial_length_mm.value_or(0)));
  const std::scoped_lock lock(mutex_);
  database_.Transaction([&] {
    const std::string former =
        database_.Text("DELETE FROM lengths WHERE instance = ? RETURNING id", {instance});
    for (const std::size_t side : {0, 1}) {
      const EyeExam& exam = biometry.eyes.at(side);
      if (!exam.axial_length_mm) continue;
      if (origin.instance_uid.empty()) {  // A later table corrects an earlier one.
        database_.Run(
            "DELETE FROM lengths WHERE id = ? AND issuer = ? AND day = ? AND eye = ? "
            "AND study LIKE 'table %' AND study != ?",
            {id, claim.issuer, claim.day, side, study});
      }
      database_.Run(
          "INSERT INTO lengths VALUES (?,?,?,?, ?,?,?,?,?, ?,?,?)",
          {instance, side, study, Today(), id, claim.issuer, claim.birth, claim.sex, claim.day,
           exam.axial_length_mm, exam.length_source, kLensStatuses.Of(biometry.lenses.at(side))});
    }
    for (const std::string& changed : std::set{former, id}) PairPatient(database_, changed);
  });
}

void Ledger::AddUnusable(std::string_view bytes, const std::string& study) {
  const std::string instance = pseudonyms_.Of("instance", Sha256(bytes));
  const std::scoped_lock lock(mutex_);
  database_.Run("REPLACE INTO lengths (instance, eye, study, recorded) VALUES (?, 0, ?, ?)",
                {instance, study, Today()});
}

void Ledger::PairPatient(Database& database, const std::string& id) const {
  if (id.empty()) return;
  struct Candidate {
    double row;
    DatedPhoto photo;
    std::optional<Exclusion> flaw;
  };
  const std::vector<DatedLength> lengths = LengthsOf(database, id);
  std::vector<Claim> claims(lengths.size());
  std::ranges::transform(lengths, claims.begin(), &DatedLength::claim);
  std::vector<Candidate> candidates;
  database.Run(
      "SELECT issuer, birth, sex, day, eye, age, flaw, rowid FROM photos WHERE id = ?", {id},
      [&](const Row& row) {
        std::optional<Exclusion> flaw;
        if (!row.Text(6).empty()) flaw = kExclusions.Parse(row.Text(6));
        claims.push_back(ClaimIn(row));
        if (!flaw || flaw >= Exclusion::kRefused)
          candidates.push_back({row.Get(7), {ClaimIn(row), row.Get<Eye>(4), row.Maybe(5)}, flaw});
      });
  for (const auto& [row, photo, flaw] : candidates) {
    const auto found = PairPhoto(photo, claims, lengths, settings_.windows);
    const auto* length = std::get_if<DatedLength>(&found);
    if (length == nullptr || flaw) {
      database.Run("UPDATE photos SET exclusion = ?, measured = NULL WHERE rowid = ?",
                   {NameOf(length == nullptr ? std::get<Exclusion>(found) : flaw), row});
      continue;
    }
    database.Run(
        "UPDATE photos SET exclusion = NULL, measured = ?, days_apart = ?, source = ?, lens = ? "
        "WHERE rowid = ?",
        {length->mm, length->claim.day - photo.claim.day, length->source,
         kLensStatuses.Of(length->lens), row});
  }
}

bool Ledger::HasLengthFor(const Origin& origin, const Subject& subject) {
  if (!subject.eye || !origin.date) return false;
  const DatedPhoto photo{ClaimOf(origin), *subject.eye, subject.patient.age_years};
  const std::scoped_lock lock(mutex_);
  return std::holds_alternative<DatedLength>(
      PairPhoto(photo, {}, LengthsOf(database_, IdOf(origin)), settings_.windows));
}

std::optional<std::string> Ledger::LengthsNear(const std::string& patient_id, Date date) {
  const int day = pseudonyms_.DayOf(date, patient_id);
  const int window = std::max(settings_.windows.adult_days, settings_.windows.child_days);
  const std::scoped_lock lock(mutex_);
  std::string digest;
  bool near = false;
  for (const DatedLength& length : LengthsOf(database_, pseudonyms_.Of("patient", patient_id))) {
    near |= std::abs(length.claim.day - day) <= window;
    digest += std::format("{} {} {} {}\n", length.claim.issuer, length.claim.day,
                          static_cast<int>(length.eye), length.mm);
  }
  return near ? std::optional(Sha256(digest)) : std::nullopt;
}

std::string Ledger::StudyName(std::string_view role, std::string_view uid) const {
  return pseudonyms_.Of("study", std::format("{} {}", role, uid));
}

// What was recorded of a study depends on these settings too.
std::string Ledger::VersionName(std::string_view version) const {
  return pseudonyms_.Of(
      "version", std::format("{} {} {} {}", version, settings_.issuer, settings_.windows.child_days,
                             settings_.windows.adult_days));
}

bool Ledger::IsFinished(const std::string& study, std::string_view version) {
  const std::scoped_lock lock(mutex_);
  return database_.Text("SELECT version FROM studies WHERE study = ?", {study}) ==
         VersionName(version);
}

void Ledger::Finish(const std::string& study, std::string_view version) {
  const std::scoped_lock lock(mutex_);
  database_.Run("REPLACE INTO studies VALUES (?, ?, ?)", {study, VersionName(version), Today()});
}

void Ledger::Purge() {
  const auto oldest = Today() - settings_.keep_days;
  const std::scoped_lock lock(mutex_);
  database_.Transaction([&] {
    database_.Run("DELETE FROM photos WHERE recorded < ?", {oldest});
    database_.Run("DELETE FROM studies WHERE recorded < ?", {oldest});
    // A photo holds a copy of its length, which must go with it.
    database_.Run("DELETE FROM lengths WHERE recorded < ? RETURNING id", {oldest},
                  [&](const Row& row) { PairPatient(database_, row.Text(0)); });
  });
  database_.RunScript("PRAGMA wal_checkpoint(TRUNCATE)");
}

}  // namespace oculax
