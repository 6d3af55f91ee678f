#include "cli/batch/photo_files.h"

#include <format>

#include "cli/batch/photo_search.h"
#include "core/text.h"

namespace oculax {

namespace fs = std::filesystem;

void PhotoFiles::Save(v1::Estimate& reply) const {
  if (reply.has_refusal()) {
    for (const Output* file : {&overlay, &dicom_report, &dicom_heatmap}) file->Remove();
    return;
  }
  dicom_report.Write(std::exchange(*reply.mutable_dicom_report(), {}));
  if (!reply.has_heatmap()) {
    dicom_heatmap.Remove();  // Another model's would be taken for this report's.
    return;
  }
  overlay.Write(std::exchange(*reply.mutable_heatmap()->mutable_overlay_png(), {}));
  dicom_heatmap.Write(std::exchange(*reply.mutable_dicom_heatmap(), {}));
}

PhotoFileNames::PhotoFileNames(PhotoFileOptions options, std::size_t photos, bool overwrite)
    : options_(std::move(options)),
      lone_file_(photos == 1 && options_.heatmap.has_filename() && !is_directory(options_.heatmap)),
      overwrite_(overwrite) {}

PhotoFiles PhotoFileNames::Named(const std::string& name, const std::string& source) const {
  const auto within = [&](const fs::path& folder, std::string_view suffix, const char* kind) {
    return Output{.flag = "--heatmap",
                  .path = folder.empty() ? folder : folder / (name + std::string(suffix)),
                  .kind = kind,
                  .source = source,
                  .is_picture = true};
  };
  PhotoFiles files{
      .overlay = within(options_.heatmap, kHeatmapSuffix, "heatmap"),
      .dicom_report = within(options_.dicom_out, kDicomReportSuffix, "DICOM report"),
      .dicom_heatmap = within(options_.dicom_out, kDicomHeatmapSuffix, "DICOM heatmap")};
  if (lone_file_) files.overlay.path = options_.heatmap;
  return files;
}

PhotoFiles PhotoFileNames::For(const fs::path& photo, std::string_view bytes) {
  // The end of a name such as 1.2.840.7 is no extension.
  const bool numbered = ParseNumber("0" + photo.extension().string()).has_value();
  const std::string stem = numbered ? photo.filename() : photo.stem();
  const std::string source = Sha256(bytes);
  for (int copy = 1;; ++copy) {
    const std::string name = copy == 1 ? stem : std::format("{}-{}", stem, copy);
    if (taken_.contains(name)) continue;
    PhotoFiles files = Named(name, source);
    if (overwrite_ || ((lone_file_ || files.overlay.Supersedes()) &&
                       files.dicom_report.Supersedes() && files.dicom_heatmap.Supersedes())) {
      taken_.insert(name);
      return files;
    }
  }
}

}  // namespace oculax
