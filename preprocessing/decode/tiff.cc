#include "preprocessing/decode/tiff.h"

#include <tiffio.h>

#include <algorithm>
#include <memory>
#include <opencv2/imgproc.hpp>
#include <span>
#include <vector>

#include "core/error.h"
#include "core/machine.h"
#include "preprocessing/photo.h"

namespace oculax {
namespace {

constexpr std::uint32_t kMostReaders = 8;

struct TiffSource {
  std::string_view bytes;
  toff_t position = 0;
  bool read_past_end = false;

  static tmsize_t Read(thandle_t handle, void* out, tmsize_t wanted) {
    auto& self = *static_cast<TiffSource*>(handle);
    const std::size_t start = std::min<std::size_t>(self.position, self.bytes.size());
    const auto count =
        static_cast<tmsize_t>(self.bytes.copy(static_cast<char*>(out), wanted, start));
    self.position += count;
    self.read_past_end |= count < wanted;
    return count;
  }
  static toff_t Size(thandle_t handle) { return static_cast<TiffSource*>(handle)->bytes.size(); }
  static toff_t Seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<TiffSource*>(handle);
    if (whence == SEEK_CUR) offset += self.position;
    if (whence == SEEK_END) offset += Size(handle);
    return self.position = offset;
  }
};

using Tiff = std::unique_ptr<TIFF, decltype(&TIFFClose)>;

template <typename Value = std::uint16_t>
Value Tag(const Tiff& tiff, std::uint32_t tag) {
  Value value = 0;
  TIFFGetFieldDefaulted(tiff.get(), tag, &value);
  return value;
}

// The photo is the largest picture; others may be its thumbnails.
void GoToPhoto(const Tiff& tiff) {
  constexpr tdir_t kMostPictures = 64;
  std::vector<double> areas;
  do {
    const bool lesser = (Tag<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) &
                         (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
    areas.push_back((lesser ? 0.5 : 1.0) * Tag<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH) *
                    Tag<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH));
  } while (areas.size() < kMostPictures && TIFFLastDirectory(tiff.get()) == 0 &&
           TIFFReadDirectory(tiff.get()) != 0);
  const auto largest = std::ranges::max_element(areas);
  if (std::ranges::count_if(areas, [&](double area) { return area > 0.6 * *largest; }) > 1) {
    throw Error(Code::kUnsupportedFormat,
                "The TIFF has several pages. Send each photo in a file of its own.");
  }
  if (TIFFSetDirectory(tiff.get(), static_cast<tdir_t>(largest - areas.begin())) == 0)
    throw Error(Code::kCorrupt, "The TIFF's header is damaged.");
}

Tiff Open(TiffSource& source) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  const auto silent = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), silent, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), silent, nullptr);
  TIFFOpenOptionsSetMaxCumulatedMemAlloc(options.get(), 2 * kMaxPhotoBytes);
  Tiff tiff(TIFFClientOpenExt(
                "photo", "rmc", &source, TiffSource::Read, TiffSource::Read, TiffSource::Seek,
                [](thandle_t) { return 0; }, TiffSource::Size, nullptr, nullptr, options.get()),
            TIFFClose);
  if (!tiff && source.read_past_end) ThrowTruncated();
  if (!tiff) throw Error(Code::kCorrupt, "The TIFF's header is damaged.");
  if (TIFFLastDirectory(tiff.get()) == 0) GoToPhoto(tiff);
  return tiff;
}

[[noreturn]] void ThrowDamaged() {
  throw Error(Code::kCorrupt, "The TIFF's pixel data is damaged.");
}

std::uint32_t PartCount(const Tiff& tiff) {
  return TIFFIsTiled(tiff.get()) != 0 ? TIFFNumberOfTiles(tiff.get())
                                      : TIFFNumberOfStrips(tiff.get());
}

cv::Size SizeOf(const Tiff& tiff) {
  return {static_cast<int>(Tag<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)),
          static_cast<int>(Tag<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH))};
}

// The pixels where they lie in the file, if its strips are uncompressed and follow one another.
cv::Mat InPlace(const Tiff& tiff, std::string_view bytes, int type) {
  if (TIFFIsTiled(tiff.get()) != 0 || Tag(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
      Tag(tiff, TIFFTAG_BITSPERSAMPLE) != 8 || Tag(tiff, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB)
    return {};
  const cv::Size size = SizeOf(tiff);
  const std::uint64_t start = TIFFGetStrileOffset(tiff.get(), 0);
  const std::uint64_t length = TIFFScanlineSize64(tiff.get()) * size.height;
  const std::uint64_t strip_bytes = TIFFStripSize64(tiff.get());
  for (std::uint32_t strip = 0, strips = PartCount(tiff); strip < strips; ++strip) {
    const std::uint64_t before = strip * strip_bytes;
    if (TIFFGetStrileOffset(tiff.get(), strip) != start + before ||
        TIFFGetStrileByteCount(tiff.get(), strip) < std::min(strip_bytes, length - before))
      return {};
  }
  if (start > bytes.size() || length > bytes.size() - start) return {};
  return {size, type, const_cast<char*>(&bytes[start])};
}

// Samples of 9 to 15 bits follow one another without gaps, the high bits first.
void Unpack(const uchar* packed, int bits, std::span<std::uint16_t> samples) {
  std::uint32_t window = 0;
  int held = 0;
  for (std::uint16_t& sample : samples) {
    for (; held < bits; held += 8) window = (window << 8) | *packed++;
    held -= bits;
    sample = static_cast<std::uint16_t>((window >> held) & ((1U << bits) - 1));
  }
}

// Strips or tiles from `first`, every `step`th.
void ReadParts(const Tiff& tiff, std::uint32_t first, std::uint32_t step, const cv::Mat& pixels) {
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const int bits = Tag(tiff, TIFFTAG_BITSPERSAMPLE);
  const auto side = [&](std::uint32_t tag) {
    return std::min<std::uint32_t>(Tag<std::uint32_t>(tiff, tag), INT_MAX);
  };
  const cv::Size part(tiled ? static_cast<int>(side(TIFFTAG_TILEWIDTH)) : pixels.cols,
                      tiled ? static_cast<int>(side(TIFFTAG_TILELENGTH))
                            : std::min(pixels.rows, static_cast<int>(side(TIFFTAG_ROWSPERSTRIP))));
  const tmsize_t row_bytes = (tiled ? TIFFTileRowSize : TIFFScanlineSize)(tiff.get());
  if (part.empty() || row_bytes <= 0) ThrowDamaged();
  const auto buffer = std::make_unique_for_overwrite<uchar[]>(row_bytes * part.height);
  const int across = (pixels.cols + part.width - 1) / part.width;
  const std::uint32_t parts = across * ((pixels.rows + part.height - 1) / part.height);
  for (std::uint32_t index = first; index < parts; index += step) {
    const cv::Point corner(static_cast<int>(index % across) * part.width,
                           static_cast<int>(index / across) * part.height);
    cv::Mat target = pixels(cv::Rect(corner, part) & cv::Rect({}, pixels.size()));
    const tmsize_t wanted = row_bytes * (tiled ? part.height : target.rows);
    if ((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff.get(), index, buffer.get(),
                                                             wanted) != wanted)
      ThrowDamaged();
    const std::size_t samples = static_cast<std::size_t>(target.cols) * target.channels();
    for (int y = 0; y < target.rows; ++y) {
      const uchar* row = &buffer[y * row_bytes];
      if (bits % 8 == 0) std::copy_n(row, samples * bits / 8, target.ptr(y));
      if (bits % 8 != 0) Unpack(row, bits, {target.ptr<std::uint16_t>(y), samples});
    }
  }
}

// Interleaved RGB or grey of any depth, which libtiff's general reader would cut to its top 8 bits.
cv::Mat ReadSamples(const Tiff& tiff, std::string_view bytes) {
  const int channels = Tag(tiff, TIFFTAG_SAMPLESPERPIXEL);
  const int type = CV_MAKETYPE(Tag(tiff, TIFFTAG_BITSPERSAMPLE) == 8 ? CV_8U : CV_16U, channels);
  cv::Mat pixels = InPlace(tiff, bytes, type);
  if (pixels.empty()) {
    pixels.create(SizeOf(tiff), type);
    const std::uint32_t readers = std::min<std::uint32_t>(
        {PartCount(tiff), kMostReaders, static_cast<std::uint32_t>(UsableCores())});
    if (readers == 0) ThrowDamaged();
    ParallelFor(readers, [&](std::size_t reader) {
      TiffSource source{.bytes = bytes};
      ReadParts(Open(source), reader, readers, pixels);
    });
  }
  if (channels != 3)
    cv::cvtColor(pixels, pixels, channels == 1 ? cv::COLOR_GRAY2RGB : cv::COLOR_RGBA2RGB);
  return pixels;
}

// Palettes, inks, YCbCr and separate planes, in the file's own order of rows.
cv::Mat ReadAnyKind(const Tiff& tiff) {
  cv::Mat pixels(SizeOf(tiff), CV_8UC4);
  if (TIFFReadRGBAImageOriented(tiff.get(), pixels.cols, pixels.rows, pixels.ptr<std::uint32_t>(),
                                Tag(tiff, TIFFTAG_ORIENTATION), /*stop at an error*/ 1) == 0)
    ThrowDamaged();
  cv::cvtColor(pixels, pixels, cv::COLOR_RGBA2RGB);
  return pixels;
}

}  // namespace

PhotoHeader TiffHeader(std::string_view bytes) {
  TiffSource source{.bytes = bytes};
  const Tiff tiff = Open(source);
  const std::uint32_t parts = PartCount(tiff);
  for (std::uint32_t part = 0; part < parts; ++part) {
    if (TIFFGetStrileOffset(tiff.get(), part) + TIFFGetStrileByteCount(tiff.get(), part) >
        bytes.size())
      ThrowTruncated();
  }
  const int bits = Tag(tiff, TIFFTAG_BITSPERSAMPLE);
  if (bits > 16)
    throw Error(Code::kUnsupportedFormat, "The TIFF has {} bits a sample; at most 16 are read.",
                bits);
  if (bits > 8 && Tag(tiff, TIFFTAG_SAMPLESPERPIXEL) > 1 &&
      Tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {
    throw Error(
        Code::kUnsupportedFormat,
        "The TIFF stores 16-bit colours in separate planes. Save it interleaved, or as PNG.");
  }
  if (bits > 8 && Tag(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_SEPARATED) {
    throw Error(Code::kUnsupportedFormat, "The TIFF is 16-bit CMYK. Save it as RGB.");
  }
  if (Tag(tiff, TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT)
    throw Error(Code::kUnsupportedFormat, "The photo's samples must be unsigned, of 8 to 16 bits.");
  const auto area = [&](std::uint32_t width, std::uint32_t height) {
    return 1.0 * Tag<std::uint32_t>(tiff, width) * Tag<std::uint32_t>(tiff, height);
  };
  if (Tag(tiff, TIFFTAG_SAMPLESPERPIXEL) > 4 ||
      area(TIFFTAG_TILEWIDTH, TIFFTAG_TILELENGTH) >
          std::max(2 * area(TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH), 1024.0 * 1024)) {
    throw Error(Code::kUnsupportedFormat,
                "The TIFF has over four channels, or tiles far larger than its picture.");
  }
  // A file stored as one strip is unpacked whole before it is copied.
  return {.format = PhotoFormat::kTiff,
          .width = Tag<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH),
          .height = Tag<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
          .bytes_per_pixel = bits > 8 ? 15 : 7};
}

DecodedPhoto DecodeTiff(std::string_view bytes) {
  TiffSource source{.bytes = bytes};
  const Tiff tiff = Open(source);
  const int channels = Tag(tiff, TIFFTAG_SAMPLESPERPIXEL);
  const int colours = Tag(tiff, TIFFTAG_PHOTOMETRIC);
  const bool plain = Tag(tiff, TIFFTAG_BITSPERSAMPLE) >= 8 &&
                     (channels == 1 ? colours == PHOTOMETRIC_MINISBLACK
                                    : channels >= 3 && colours == PHOTOMETRIC_RGB &&
                                          Tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG);
  DecodedPhoto photo{.rgb = plain ? ReadSamples(tiff, bytes) : ReadAnyKind(tiff),
                     .size = SizeOf(tiff)};
  const unsigned orientation = Tag(tiff, TIFFTAG_ORIENTATION);
  if (orientation != ORIENTATION_TOPLEFT)
    photo.rgb = photo.rgb.clone();  // It may be turned in place.
  MakeUpright(photo, orientation);
  return photo;
}

}  // namespace oculax
