#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

namespace oculax {

// Passes on each DICOM file below the folder that may be of a `wanted` class, a few at a time, and
// never holds the whole listing. Links to folders are not followed.
void ForEachDicomFile(const std::filesystem::path& folder,
                      bool (*wanted)(std::string_view sop_class),
                      const std::function<void(const std::vector<std::filesystem::path>&)>& use);

}  // namespace oculax
