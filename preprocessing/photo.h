#pragma once

// Photo bytes to a network's input. Training and serving both come through here.
//
//   const PreparedPhoto photo = PreparePhoto(bytes, card.input, BuiltInScreen());
//
// Everything here is thread-safe, and throws a refusal for a photo that it cannot use.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "preprocessing/decode/header.h"
#include "preprocessing/screen.h"

namespace oculax {

constexpr std::size_t kMaxPhotoBytes = 64 * kMiB;
constexpr std::int64_t kMaxPhotoPixels = 100'000'000;
constexpr int kMinFieldPixels = 200;

enum class CropRule : std::uint8_t {
  kField,  // The square around the retina's circular field, black outside it.
  kPaper,  // A centred square, 1640/1824 of the photo's height.
  kWhole,  // The whole picture, squeezed into a square.
};

// How a crop becomes the input. A network's answer depends on the one that it was trained with.
enum class Resizing : std::uint8_t {
  kArea,
  kBilinear,  // This and the next are Pillow's, which widen with the reduction.
  kBicubic,
  kOpenCv,  // cv::resize's default, which does not.
};

struct InputSpec {
  int size = 300;
  CropRule crop = CropRule::kField;
  // Lets a large JPEG be decoded at a half, a quarter or an eighth of its size.
  bool reduced_decoding = false;
  bool screen = true;  // Off only for a model of pictures that are not retinas, such as drawings.
  Resizing resizing = Resizing::kArea;
};

// Pixels of the upright photo. A crop may reach beyond the photo's edges.
struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  // From the photo's pixels to 0 to 1 across the box, and back.
  Point Within(Point pixel) const {
    return {.x = (pixel.x - left) / width, .y = (pixel.y - top) / height};
  }
  Point PixelAt(Point within) const {
    return {.x = left + (within.x * width), .y = top + (within.y * height)};
  }
};

struct PreparedPhoto {
  std::vector<std::uint8_t> rgb;  // [size, size, 3]
  Box crop;
  int width = 0;  // Of the photo, after its EXIF orientation.
  int height = 0;
  std::optional<Anatomy> anatomy;  // In the photo's pixels, if it was screened.
};

class JpegOffload;

// `offload` gets only JPEGs that `spec` lets be reduced, since its pixels are not libjpeg's.
PreparedPhoto PreparePhoto(const PhotoFile& file, const InputSpec& spec, const Screen& screen,
                           JpegOffload* offload = nullptr);

// Refuses only a photo without a field. A network may still learn from a hazy or odd one.
PreparedPhoto PrepareUnscreened(std::string_view bytes, const InputSpec& spec);

struct Picture {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;
};

// The upright photo with all but its field blacked out, and with it any burned-in name. It is
// reduced as far as still suits an input of 600 pixels. `screen` may be null.
Picture FieldAlone(const PhotoFile& file, const Screen* screen);

// What a screen is shown of a prepared photo.
std::vector<std::uint8_t> ScreenView(std::span<const std::uint8_t> rgb, int size);

// A prepared photo with all but its lighting blurred away.
std::vector<std::uint8_t> Blurred(std::span<const std::uint8_t> rgb, int size);

}  // namespace oculax
