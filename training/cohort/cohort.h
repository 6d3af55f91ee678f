#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/matrix.h"
#include "core/patient.h"
#include "core/table/table.h"
#include "models/network/card.h"
#include "models/network/photo_marks.h"
#include "training/study_output.h"

namespace oculax {

// `share` runs from 0 to 1 within each phase of the work. One call at a time, on any thread.
using ShowProgress = std::function<void(double share, const std::string& text)>;

struct CohortEye {
  std::size_t row = 0;
  std::string patient_id;
  Patient patient;
  std::optional<Eye> eye;
  std::optional<double> target;
  std::string camera;
  bool high_quality = false;
  std::filesystem::path photo;
  // For Card::fitted_photos: of the file, and of its pixels, which outlast a change of metadata.
  std::array<std::string, 2> marks;
  std::vector<std::uint8_t> rgb;  // The prepared photo.
  Box crop;
  std::optional<Anatomy> anatomy;
};

struct CohortSource {
  std::filesystem::path table;
  TableOptions options;
  std::string target{kLengthTarget};
  bool skip_bad_rows = false;
};

struct Cohort {
  Indices All() const;
  std::vector<double> Targets(const Indices& rows) const;
  std::vector<double> Ages(const Indices& rows) const;
  std::vector<int> Patients(const Indices& rows) const;
  std::size_t PatientCount(const Indices& rows) const;
  // The rows of every patient who has one of these photos.
  Indices RowsOfPatientsWith(const std::set<std::string>& marks) const;
  // Age and sex, less whichever is the target.
  std::vector<Covariate> Covariates() const;

  // Removes the eyes, and adds a step to the flow if there were any.
  void Exclude(const std::string& description,
               const std::function<bool(const CohortEye&)>& unwanted);

  void ExcludePatientsWith(const std::set<std::string>& fitted_photos);

  std::string target;
  std::vector<CohortEye> eyes;
  CohortFlow flow;
};

// From a file's bytes to its prepared pixels. Thread-safe.
using Preparer = std::function<PreparedPhoto(std::string_view)>;

// Reads the table and prepares each photo once; without `prepare`, the table needs no photos.
// Rows that lack a value are left out. Bad rows are all reported in one error, unless they are to
// be skipped.
Cohort LoadCohort(const CohortSource& source, const Preparer& prepare,
                  const ShowProgress& progress);

// Age standardised over `rows`.
CovariateCoding CodingOf(const Cohort& cohort, const Indices& rows, std::vector<Covariate> order);

}  // namespace oculax
