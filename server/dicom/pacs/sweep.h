#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "server/dicom/pacs/pacs.h"

namespace oculax::dicom {

struct SweepOptions {
  int connections = 2;
  int retries = 4;             // After 1, 2, 4... seconds.
  int studies_per_minute = 0;  // Unlimited at 0.
};

struct StudyRange {
  std::vector<std::string> modalities;
  Date from;
  Date to;
};

// What a sweep has done so far.
struct SweepCounts {
  std::size_t studies = 0;
  std::size_t incomplete = 0;   // Studies that must be tried again.
  std::optional<Date> cut_day;  // One whose list the PACS would not give whole.
  std::string cause;            // Of the last failure.
};

// Visits a PACS's studies in order of date, holding only one stretch of the list at a time.
class Sweep {
 public:
  // Returns whether the study is complete. It is called again after a passing failure.
  using Work = std::function<bool(Link& link, const Match& study)>;
  using Show = std::function<void(double share, const SweepCounts& counts)>;

  Sweep(Pacs pacs, const SweepOptions& options);

  // Throws if the PACS stays out of reach.
  SweepCounts Run(const StudyRange& range, const Work& work, const Show& show);
  // Work calls this before it asks the PACS about a study. It waits for the study's turn.
  void Pace();

 private:
  struct Pass;

  void Patiently(const std::function<void()>& call) const;
  std::size_t Visit(Pass& pass, Date from, Date to);
  void WorkOn(Pass& pass, const std::vector<Match>& studies, Date from, Date to);

  Pacs pacs_;
  SweepOptions options_;
  std::vector<std::unique_ptr<Link>> links_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_turn_;
};

// The study's series of these modalities, or the study itself if it holds nothing else.
std::vector<Match> PartsOf(Link& link, const Match& study,
                           const std::vector<std::string>& modalities);

std::vector<Match> InstancesOf(Link& link, const Match& part);

// Passes on each of the part's objects of a `wanted` class, except the instances in `skipped`.
// Returns whether all of them came.
bool Fetch(Link& link, const Match& part, bool (*wanted)(std::string_view sop_class),
           const TakeObject& take, std::set<std::string> skipped = {});

}  // namespace oculax::dicom
