#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "records/biometry.h"

namespace oculax {

// Gathers DICOM measurements into the table of visits that a clinic would have typed, so that they
// are merged and checked as any visits are.
class DicomVisits {
 public:
  // A file that cannot be used is noted by name. A second copy of an object is ignored.
  void Add(std::string_view bytes, std::string_view name);

  // A row for each object, by patient and date.
  std::string Csv() const;
  // What was left out, and why.
  const std::vector<std::string>& notes() const { return notes_; }
  bool refused_any() const { return refused_any_; }

 private:
  std::map<std::string, Biometry> by_instance_;
  std::vector<std::string> notes_;
  bool refused_any_ = false;
};

}  // namespace oculax
