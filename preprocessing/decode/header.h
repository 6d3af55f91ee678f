#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>

namespace oculax {

namespace dicom {
class File;
}

// How the pixels are coded. An 8-bit lossy JPEG within a DICOM file is kJpeg too.
enum class PhotoFormat : std::uint8_t { kJpeg, kPng, kTiff, kBmp, kOtherDicom };

struct PhotoHeader {
  PhotoFormat format = PhotoFormat::kJpeg;
  std::int64_t width = 0;  // As stored, before any EXIF orientation.
  std::int64_t height = 0;
  int bytes_per_pixel = 3;                   // While decoding.
  std::shared_ptr<const dicom::File> dicom;  // Its parsed tags, if it is a DICOM file.
};

// Checks the format, the limits and, where the header tells, that the file is whole.
// Decodes no pixel.
PhotoHeader ReadPhotoHeader(std::string_view bytes);

// A photo whose header has been read, so that a request's stages share one parse. The bytes must
// outlive it.
struct PhotoFile {
  // NOLINTNEXTLINE(*-explicit-*): a caller with one stage just passes the bytes.
  PhotoFile(const std::convertible_to<std::string_view> auto& content)
      : bytes(content), header(ReadPhotoHeader(bytes)) {}

  // The memory that decoding will take.
  std::size_t DecodedBytes() const {
    return static_cast<std::size_t>(header.width * header.height * header.bytes_per_pixel);
  }

  std::string_view bytes;
  PhotoHeader header;
};

// Whether a file that starts so has the signature of a format that is read.
bool StartsAsPhoto(std::string_view start);

[[noreturn]] void ThrowTruncated();

}  // namespace oculax
