#include "cli/archive/sweeps.h"

#include "cli/output/progress.h"

namespace oculax {

Sweeps::Sweeps(const PacsOptions& options)
    : sweep_(dicom::OpenPacs(options.pacs), options.sweep), moves_(!options.pacs.move_to.empty()) {}

std::size_t Sweeps::Run(const dicom::StudyRange& range, const std::string& what,
                        const dicom::Sweep::Work& work) try {
  Progress progress;
  const dicom::SweepCounts counts =
      sweep_.Run(range, work, [&](double share, const dicom::SweepCounts& so_far) {
        progress.Show(share, std::format("{} studies with {}", so_far.studies, what));
      });
  missed_.incomplete += counts.incomplete;
  if (counts.incomplete > 0) missed_.cause = counts.cause;
  if (counts.cut_day) missed_.cut_day = counts.cut_day;
  return counts.studies;
} catch (const Error& error) {
  if (error.code() == Code::kUsage) throw;
  throw Error(Code::kFailed, "{} What is done is kept: run this again to resume.", error.what());
}

bool Sweeps::Fetch(dicom::Link& link, const dicom::Match& study,
                   const std::vector<std::string>& modalities, bool (*wanted)(std::string_view),
                   const dicom::TakeObject& take, const std::set<std::string>& skipped) {
  bool complete = true;
  const std::vector<dicom::Match> parts = dicom::PartsOf(link, study, modalities);
  if (!parts.empty()) sweep_.Pace();
  for (const dicom::Match& part : parts)
    complete &= dicom::Fetch(link, part, wanted, take, skipped);
  return complete;
}

void Sweeps::RequireComplete() const {
  if (missed_.cut_day) {
    throw Error(
        Code::kFailed,
        "The PACS cut short its list of the studies of {}, so some are missing. Raise its limit on "
        "matches, and run this again.",
        IsoDate(*missed_.cut_day));
  }
  if (missed_.incomplete > 0) {
    throw Error(Code::kFailed,
                "Studies that did not come whole: {}. {} {}Run this again to try them.",
                missed_.incomplete, missed_.cause,
                moves_ ? "Does it know this AE title by the address of --move-to? " : "");
  }
}

std::string VersionOf(const dicom::Match& study) {
  // Without a count there is no telling, so the study is read again on a later day.
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  return std::format("{} {}", study.patient_id,
                     study.instances ? std::to_string(*study.instances) : IsoDate(today));
}

}  // namespace oculax
