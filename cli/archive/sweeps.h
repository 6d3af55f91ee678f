#pragma once

#include "cli/options/archive_options.h"

namespace oculax {

// Runs sweeps with a progress bar, and remembers what they missed.
class Sweeps {
 public:
  explicit Sweeps(const PacsOptions& options);

  // Returns how many studies it saw. `what` names them in the bar.
  std::size_t Run(const dicom::StudyRange& range, const std::string& what,
                  const dicom::Sweep::Work& work);
  // The study's objects of these modalities, in its turn. Returns whether all came.
  bool Fetch(dicom::Link& link, const dicom::Match& study,
             const std::vector<std::string>& modalities, bool (*wanted)(std::string_view),
             const dicom::TakeObject& take, const std::set<std::string>& skipped = {});
  // Fails if anything was missed.
  void RequireComplete() const;

 private:
  dicom::Sweep sweep_;
  bool moves_;
  dicom::SweepCounts missed_;
};

// It changes when the study gains an object or passes to another patient.
std::string VersionOf(const dicom::Match& study);

}  // namespace oculax
