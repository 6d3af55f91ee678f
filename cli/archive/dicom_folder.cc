#include "cli/archive/dicom_folder.h"

#include "core/error.h"
#include "core/files.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/recognise.h"

namespace oculax {
namespace {

constexpr std::size_t kAtATime = 128;

}  // namespace

void ForEachDicomFile(const std::filesystem::path& folder, bool (*wanted)(std::string_view),
                      const std::function<void(const std::vector<std::filesystem::path>&)>& use) {
  if (!is_directory(folder)) throw Error(Code::kUsage, "{} is not a folder.", folder.string());
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file() || entry.file_size() == 0 || entry.path().filename() == "DICOMDIR")
      continue;
    const std::string start = ReadStart(entry.path());
    if (start.empty()) throw Error(Code::kFailed, "Cannot read {}.", entry.path().string());
    const std::string_view sop_class = dicom::StorageClassIn(start);
    if (!IsDicom(start) || (!sop_class.empty() && !wanted(sop_class))) continue;
    files.push_back(entry.path());
    if (files.size() == kAtATime) use(std::exchange(files, {}));
  }
  use(files);
}

}  // namespace oculax
