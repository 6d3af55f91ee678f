#pragma once

#include <filesystem>
#include <string>

namespace oculax {

// The CSV text of a cohort, to be stored at `table`, from PAPILA's download (Kovalyk et al., Sci
// Data 9:291, 2022) unpacked anywhere under `folder`. It has a row for each eye with a photo.
std::string PapilaCohort(const std::filesystem::path& folder, const std::filesystem::path& table);

}  // namespace oculax
