#include "cli/batch/photo_search.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/recognise.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

// Null for a photo.
const char* ReasonToSkipFile(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  if (Folded(name) == "dicomdir") return "a DICOM index";
  for (const std::string_view suffix : {kHeatmapSuffix, kDicomReportSuffix, kDicomHeatmapSuffix}) {
    if (name.ends_with(suffix)) return "an earlier result";
  }
  if (entry.exists() && !entry.is_regular_file()) return "not a plain file";
  const std::string start = ReadStart(entry.path());
  if (IsDicom(start) && dicom::IsBiometryClass(dicom::StorageClassIn(start)))
    return "a DICOM measurement";
  // The last three cannot be read, and get a refusal that says so.
  if (IsOneOf(Folded(entry.path().extension().string()),
              {"jpg", "jpeg", "jpe", "jfif", "png", "tif", "tiff", "bmp", "dcm", "dicom", "webp",
               "heic", "jp2"}))
    return nullptr;
  if (start.empty()) return "empty, or unreadable";
  return IsDicom(start) ? nullptr : "neither DICOM nor named as a photo";
}

// `above` holds the folders that lead here, since a link may lead back to one.
void Search(const fs::path& folder, std::set<fs::path>& above, std::vector<fs::path>& photos) {
  const auto entered = above.insert(canonical(folder)).first;
  for (const fs::directory_entry& entry : std::set(fs::directory_iterator(folder), {})) {
    const char* reason = nullptr;
    if (entry.path().filename().string().starts_with('.')) {
      reason = "hidden";
    } else if (!entry.is_directory()) {
      reason = ReasonToSkipFile(entry);
      if (reason == nullptr) photos.push_back(entry.path());
    } else if (above.contains(canonical(entry.path()))) {
      reason = "a link to a folder above it";
    } else {
      Search(entry.path(), above, photos);
    }
    if (reason != nullptr)
      std::cerr << std::format("Skipped {}: {}.\n", entry.path().string(), reason);
  }
  above.erase(entered);
}

}  // namespace

std::vector<fs::path> FindPhotos(const std::vector<fs::path>& arguments) {
  std::vector<fs::path> photos;
  for (const fs::path& argument : arguments) {
    const std::size_t before = photos.size();
    if (std::set<fs::path> above; is_directory(argument)) {
      Search(argument, above, photos);
    } else {
      photos.push_back(argument);
    }
    if (photos.size() == before) {
      throw Error(Code::kMissingInput, "{} holds no JPEG, PNG, TIFF, BMP or DICOM file.",
                  argument.string());
    }
  }
  return photos;
}

}  // namespace oculax
