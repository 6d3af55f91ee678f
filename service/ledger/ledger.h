#pragma once

// Photos and measured lengths under pseudonyms, in SQLite, with each photo paired to its eye's
// length. A server keeps one to watch its accuracy, and a cohort is built in one.
// docs/archive.md lists what it holds.

#include <mutex>

#include "preprocessing/dicom/subject.h"
#include "records/pairing.h"
#include "service/ledger/database.h"
#include "service/ledger/pseudonyms.h"

namespace oculax {

struct LedgerSettings {
  std::filesystem::path file;
  std::filesystem::path key;  // Empty for the default.
  bool identified = false;    // Keeps names as they are, and needs no key.
  std::string issuer;         // Of the IDs that name none.
  Windows windows;
  int keep_days = 1095;  // From when a row is recorded.
};

struct PhotoEntry {
  Origin origin;
  Subject subject;
  std::optional<Exclusion> flaw;  // What is wrong with the photo itself.
  std::string study;              // A name from Ledger::StudyName(), if it was pulled.
  // In a cohort:
  std::string image;
  std::string pixels;  // A hash.
  // In a server's ledger:
  std::string model;
  std::optional<double> estimate_mm;
  Range interval_mm;
  bool fitted = false;  // The model has seen it, so it says nothing of accuracy.
};

// Thread-safe, and several processes may share a file. Each change pairs its patient afresh, so
// photos and lengths may come in any order.
class Ledger {
 public:
  explicit Ledger(LedgerSettings settings);

  // Each replaces an earlier entry for the same object.
  void Add(const PhotoEntry& photo);
  void Add(const Biometry& biometry, const std::string& study = "");
  // Counts a measurement object that gave no length.
  void AddUnusable(std::string_view bytes, const std::string& study = "");

  // Whether the photo would now be paired, as far as the lengths alone tell.
  bool HasLengthFor(const Origin& origin, const Subject& subject);
  // A digest of the ID's lengths, or nothing if none could suit a photo of that date.
  std::optional<std::string> LengthsNear(const std::string& patient_id, Date date);

  // A pull notes each study that it has finished, in some `version`, and so can resume.
  std::string StudyName(std::string_view role, std::string_view uid) const;
  bool IsFinished(const std::string& study, std::string_view version);
  void Finish(const std::string& study, std::string_view version);

  // Deletes what has outlived LedgerSettings::keep_days.
  void Purge();

  // For the cohort's and the reports' own queries.
  void With(const std::function<void(Database&)>& use);
  void PairPatient(Database& database, const std::string& id) const;
  const Pseudonyms& pseudonyms() const { return pseudonyms_; }
  const LedgerSettings& settings() const { return settings_; }

 private:
  Claim ClaimOf(const Origin& origin) const;
  std::string IdOf(const Origin& origin) const {
    return pseudonyms_.Of("patient", origin.patient_id);
  }
  std::string VersionName(std::string_view version) const;

  LedgerSettings settings_;
  Pseudonyms pseudonyms_;
  std::recursive_mutex mutex_;
  Database database_;
};

// Checks that the file is a ledger, of a version that can be read.
void RequireLedger(Database& database, const std::filesystem::path& file);

}  // namespace oculax
