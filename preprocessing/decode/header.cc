#include "preprocessing/decode/header.h"

#include <algorithm>

#include "core/error.h"
#include "preprocessing/decode/bmp.h"
#include "preprocessing/decode/jpeg.h"
#include "preprocessing/decode/png.h"
#include "preprocessing/decode/tiff.h"
#include "preprocessing/dicom/pixels.h"
#include "preprocessing/dicom/recognise.h"
#include "preprocessing/photo.h"

namespace oculax {
namespace {

using namespace std::string_view_literals;

using HeaderReader = PhotoHeader (*)(std::string_view);

HeaderReader ReaderFor(std::string_view start) {
  if (IsDicom(start)) return DicomHeader;  // First: its preamble may be a TIFF header.
  if (start.starts_with("\xff\xd8")) return JpegHeader;
  if (start.starts_with("\x89PNG\r\n\x1a\n")) return PngHeader;
  if (start.starts_with("BM")) return BmpHeader;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(magic)) return TiffHeader;
  }
  return nullptr;
}

}  // namespace

bool StartsAsPhoto(std::string_view start) { return ReaderFor(start) != nullptr; }

void ThrowTruncated() {
  throw Error(Code::kTruncated, "The file ends before the photo does. Export or send it again.");
}

PhotoHeader ReadPhotoHeader(std::string_view bytes) {
  if (bytes.empty()) throw Error(Code::kMissingInput, "The photo is empty.");
  if (bytes.size() > kMaxPhotoBytes) {
    throw Error(Code::kTooLarge, "The photo is over the limit of {} MiB.", kMaxPhotoBytes / kMiB);
  }
  const HeaderReader read = ReaderFor(bytes);
  if (read == nullptr)
    throw Error(Code::kUnsupportedFormat, "The file is not a JPEG, PNG, TIFF, BMP or DICOM photo.");
  const PhotoHeader header = read(bytes);
  if (static_cast<double>(header.width) * static_cast<double>(header.height) > kMaxPhotoPixels) {
    throw Error(Code::kTooLarge, "The photo is {}x{}, over the limit of {} megapixels.",
                header.width, header.height, kMaxPhotoPixels / 1'000'000);
  }
  // Some cameras cut off the top and bottom of the field, so one side may be shorter than it.
  if (std::max(header.width, header.height) < kMinFieldPixels ||
      std::min(header.width, header.height) < kMinFieldPixels / 2) {
    throw Error(Code::kTooSmall,
                "The photo is {}x{}; the retina must be at least {} pixels across.", header.width,
                header.height, kMinFieldPixels);
  }
  if (header.format == PhotoFormat::kPng) RequireWholePng(bytes);
  return header;
}

}  // namespace oculax
