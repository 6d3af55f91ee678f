#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/batch/photo_search.h"
#include "cli/options/options.h"
#include "preprocessing/dicom/origin.h"
#include "preprocessing/dicom/subject.h"
#include "server/wire/common.h"

namespace oculax {

struct PhotoItem {
  std::filesystem::path path;
  Origin origin;  // A DICOM file's, once that is read. The table's patient overrules it.
  Patient patient;
  std::optional<Eye> eye;
  std::optional<double> measured_length_mm;
  std::string warning;
  std::optional<Error> problem;  // Why it cannot be sent.
};

// Photos named on the command line, or in a table.
struct PhotoSources {
  // The table, or else the files and folders.
  std::vector<std::filesystem::path> Named() const {
    return cohort.empty() ? paths : std::vector{cohort};
  }

  std::vector<std::filesystem::path> paths;
  PhotoItem by_hand;  // What is said of all of those.
  std::filesystem::path cohort;
  TableOptions table;
  bool extrapolate = false;
  bool fhir = false;
  bool fhir_research = false;
  std::string model_name;
};

// Returns --cohort, which excludes the options that are given by hand.
CLI::Option* AddPhotoOptions(CLI::App& command, PhotoSources& sources);

// A table is read through once here, so that a fault in its form shows before any work is done,
// and again for each ForEach, so that it is never all in memory. `sources` must outlive the list.
class PhotoList {
 public:
  explicit PhotoList(const PhotoSources& sources);

  std::size_t size() const { return size_; }
  // A hash of the list's items in order, without the photos' pixels.
  const std::string& fingerprint() const { return fingerprint_; }
  // Of the files' sizes and times, which tell that a photo has been replaced.
  const std::string& versions() const { return versions_; }
  std::size_t found() const { return found_; }
  std::size_t missing() const { return missing_; }
  void ForEach(const std::function<void(PhotoItem)>& use) const;

 private:
  void ReadTable(const std::function<void(PhotoItem)>& use, bool log_unread) const;

  const PhotoSources* sources_;
  std::vector<PhotoItem> kept_;  // Where they cannot be read again.
  std::size_t size_ = 0;
  std::size_t found_ = 0;
  std::size_t missing_ = 0;
  std::string fingerprint_;
  std::string versions_;
};

template <typename Request>
Request WithoutPhoto(const PhotoItem& item) {
  Request request;
  if (item.patient.age_years) request.set_age_years(*item.patient.age_years);
  request.set_sex(ToWire(item.patient.sex));
  request.set_eye(ToWire(item.eye));
  if (item.measured_length_mm) request.set_measured_length_mm(*item.measured_length_mm);
  return request;
}

// An item that cannot be read is sent without a photo, which keeps its place among the replies.
// File names often hold a patient's, so they stay here.
template <typename Request>
Request RequestFor(PhotoItem& item, const PhotoSources& sources) {
  auto request = WithoutPhoto<Request>(item);
  try {
    if (!item.problem) request.set_photo(ReadFile(item.path, kMaxPhotoBytes));
  } catch (...) {
    item.problem = CurrentError();
  }
  const std::string listed = std::exchange(item.origin, OriginOf(request.photo())).patient_id;
  if (!listed.empty() && listed != item.origin.patient_id) {
    item.origin.patient_id = listed;
    item.origin.issuer.clear();
  }
  request.set_fhir(sources.fhir);
  request.set_fhir_research(sources.fhir_research);
  request.set_allow_extrapolation(sources.extrapolate);
  request.set_model(sources.model_name);
  return request;
}

}  // namespace oculax
