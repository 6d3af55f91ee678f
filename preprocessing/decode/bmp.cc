#include "preprocessing/decode/bmp.h"

#include <array>
#include <bit>
#include <span>

#include <boost/endian/conversion.hpp>
#include "core/error.h"

namespace oculax {
namespace {

using boost::endian::load_little_u16, boost::endian::load_little_u32;

constexpr std::size_t kInfoAt = 14;
constexpr std::uint32_t kBitFields = 3;

const unsigned char* At(std::string_view bytes, std::size_t offset, std::size_t length) {
  if (offset + length > bytes.size()) ThrowTruncated();
  return reinterpret_cast<const unsigned char*>(bytes.data()) + offset;
}

struct Layout {
  explicit Layout(std::string_view bytes) {
    const auto word = [&](std::size_t at) { return load_little_u32(At(bytes, at, 4)); };
    const auto half = [&](std::size_t at) { return load_little_u16(At(bytes, at, 2)); };
    const bool os2 = word(kInfoAt) == 12;
    width = os2 ? half(18) : static_cast<std::int32_t>(word(18));
    height = os2 ? half(20) : static_cast<std::int32_t>(word(22));
    bits = half(os2 ? 24 : 28);
    pixels_at = word(10);
    palette_at = kInfoAt + word(kInfoAt);
    palette_step = os2 ? 3 : 4;
    const std::uint32_t compression = os2 ? 0 : word(30);
    if (bits == 0 || bits % 8 != 0 || bits > 32 ||
        (compression != 0 && compression != kBitFields)) {
      throw Error(
          Code::kUnsupportedFormat,
          "The BMP is compressed, or has under 8 bits a pixel. Save it with 24 bits, or as PNG.");
    }
    if (bits == 16) masks = {0x7C00, 0x3E0, 0x1F};
    if (compression == kBitFields) masks = {word(54), word(58), word(62)};
  }

  std::size_t RowBytes() const { return ((width * bits) + 31) / 32 * 4; }

  std::int64_t width = 0;
  std::int64_t height = 0;  // Negative if the first row is the top one.
  int bits = 0;
  std::size_t pixels_at = 0;
  std::size_t palette_at = 0;
  std::size_t palette_step = 0;
  std::array<std::uint32_t, 3> masks{0xFF0000, 0xFF00, 0xFF};
};

// The top eight bits of the field.
uchar Sample(std::uint32_t pixel, std::uint32_t mask) {
  return static_cast<uchar>((std::uint64_t{pixel & mask} << std::countl_zero(mask)) >> 24);
}

}  // namespace

PhotoHeader BmpHeader(std::string_view bytes) {
  const Layout layout(bytes);
  return {.format = PhotoFormat::kBmp, .width = layout.width, .height = std::abs(layout.height)};
}

cv::Mat DecodeBmp(std::string_view bytes) {
  const Layout layout(bytes);
  cv::Mat3b rgb(static_cast<int>(std::abs(layout.height)), static_cast<int>(layout.width));
  const unsigned char* const stored = At(bytes, layout.pixels_at, layout.RowBytes() * rgb.rows);
  const int step = layout.bits / 8;
  for (int y = 0; y < rgb.rows; ++y) {
    const unsigned char* pixel =
        stored + (layout.RowBytes() * (layout.height < 0 ? y : rgb.rows - 1 - y));
    for (cv::Vec3b& out : std::span(rgb[y], rgb.cols)) {
      if (step % 2 == 1) {
        const unsigned char* bgr =
            step == 3 ? pixel : At(bytes, layout.palette_at + (*pixel * layout.palette_step), 3);
        out = {bgr[2], bgr[1], bgr[0]};
      } else {
        const std::uint32_t value = step == 2 ? load_little_u16(pixel) : load_little_u32(pixel);
        for (int c = 0; c < 3; ++c) out[c] = Sample(value, layout.masks.at(c));
      }
      pixel += step;
    }
  }
  return rgb;
}

}  // namespace oculax
