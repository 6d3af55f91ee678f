#pragma once

// The DICOM file format (PS3.10): a preamble, a meta group, and a data set in some transfer syntax.

#include <string>
#include <string_view>

#include "core/version.h"
#include "preprocessing/dicom/dataset.h"

namespace oculax::dicom {

// Names this program in the files that it writes and to its peers.
constexpr const char* kImplementationUid = "2.25.252474775550222591573266578652305069210";
constexpr const char* kImplementationName = "OCULAX_" OCULAX_VERSION;

enum class Compression : std::uint8_t {
  kNone,
  kDeflate,  // Of the whole data set.
  kRle,
  kJpeg,
  kLosslessJpeg,
  kJpegLs,
  kJpeg2000
};

bool IsReadableSyntax(std::string_view transfer_syntax_uid);
std::vector<const char*> ReadableSyntaxes();

// The bytes must outlive it.
class File {
 public:
  // Spares a deflated file from being inflated much beyond its tags.
  enum class Need : std::uint8_t { kTags, kPixels };

  explicit File(std::string_view bytes, Need need = Need::kTags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const Dataset& meta() const { return meta_; }
  const Dataset& tags() const { return tags_; }
  Compression compression() const { return compression_; }

 private:
  void ReadDeflated(std::string_view bytes, Need need);

  Dataset meta_;
  Compression compression_ = Compression::kNone;
  std::string inflated_;
  Dataset tags_;
};

struct FileMeta {
  std::string_view sop_class;
  std::string_view sop_instance;
  std::string_view transfer_syntax;
  std::string_view sender;  // An AE title, or empty.
};

// What goes before an encoded data set to make it a file.
std::string FileHeading(const FileMeta& meta);

}  // namespace oculax::dicom
