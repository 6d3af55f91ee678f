#pragma once

// Builds a cohort from an archive's objects, in a ledger of its own.

#include "core/files.h"
#include "preprocessing/screen.h"
#include "service/ledger/ledger.h"

namespace oculax {

struct CohortPair {
  std::filesystem::path image;
  std::string patient;
  Eye eye = Eye::kRight;
  Patient details;
  DatedLength length;  // Its day counts from the photo's.
  std::string camera;
};

struct CohortConflict {
  std::string patient;
  std::string instance;
  std::optional<Eye> eye;
  Exclusion cause = Exclusion::kMixedPatient;
};

struct CohortCounts {
  struct Left {
    std::size_t photos = 0;
    std::size_t patients = 0;
  };

  std::size_t lengths = 0;
  std::size_t unusable_measurements = 0;
  Left found;
  std::vector<std::pair<Exclusion, Left>> steps;  // What is left after each that excluded any.
};

// Thread-safe. Give it every length before any photo: a photo without one is never decoded or kept.
class CohortBuilder {
 public:
  // Photos and the index go into `folder`, which is new, empty, or an earlier run's. `screen` may
  // be null.
  CohortBuilder(const std::filesystem::path& folder, LedgerSettings settings, const Screen* screen);

  Ledger& ledger() { return ledger_; }

  // Whether the study must be read. If an earlier run finished this version, its entries stand.
  bool Begin(const std::string& study, std::string_view version);
  // Forgets the studies that this run has not begun. With `lengths_only`, it leaves the photos.
  void ForgetOthers(bool lengths_only);

  struct Source {
    std::string study;
    std::string listed_id;       // The patient under whom the PACS lists it, if known.
    std::filesystem::path path;  // Its file, if it has one that an identified cohort may name.
  };
  void AddMeasurement(std::string_view bytes, const Source& source);
  void AddPhoto(std::string_view bytes, const Source& source);

  // Pairs what is left. The rest may be called after this.
  CohortCounts Settle();
  void ForEachPair(const std::function<void(const CohortPair&)>& use);
  void ForEachConflict(const std::function<void(const CohortConflict&)>& use);
  void RemoveUnpairedCopies();

 private:
  void Examine(const PhotoFile& file, const Source& source, PhotoEntry& entry);
  std::string PatientName(const std::string& id, const std::string& issuer) const;

  std::filesystem::path folder_;
  const Screen* screen_;
  std::shared_ptr<void> lock_;
  Ledger ledger_;
};

}  // namespace oculax
