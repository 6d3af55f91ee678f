#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/patient.h"
#include "core/table/table.h"

namespace oculax {

struct CohortEye {
  std::size_t row = 0;
  std::string patient_id;
  Patient patient;
  std::filesystem::path photo;  // Empty if the table has no photos.
  std::optional<double> target;
};

enum class Photos : std::uint8_t { kRequired, kIgnored };

// Reads `patient_id`, `age`, `sex`, `image` and the numeric column `target`.
std::vector<CohortEye> ReadCohort(const std::filesystem::path& path, const std::string& target,
                                  Photos photos, const TableOptions& options);

}  // namespace oculax
