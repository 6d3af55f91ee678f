#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/table/table.h"

namespace oculax {

struct PhotoItem {
  std::filesystem::path path;
  Patient patient;
  std::optional<Eye> eye;
  std::optional<Error> problem;  // Why it cannot be sent.
};

constexpr std::string_view kHeatmapSuffix = ".heatmap.png";

// Files as given, and the photos within folders in order of name, less hidden files and heatmaps.
std::vector<std::filesystem::path> FindPhotos(const std::vector<std::filesystem::path>& arguments);

// One item for each row of a table with `image`, and optionally `age`, `sex` and `eye`.
std::vector<PhotoItem> ReadPhotoTable(const std::filesystem::path& path,
                                      const TableOptions& options);

}  // namespace oculax
