#include "preprocessing/photo.h"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "core/error.h"
#include "preprocessing/decode/decode.h"
#include "preprocessing/field/colour_rules.h"
#include "preprocessing/field/field.h"
#include "preprocessing/field/shrink.h"

namespace oculax {
namespace {

constexpr double kPaperCropShare = 1640.0 / 1824;
// Reduced decoding leaves at least this many pixels for each one of the input, so that the
// resize, not the decoder, sets the sharpness.
constexpr double kOversampling = 1.4;
// A field is always judged from a crop of this size, so that the verdict depends on neither the
// photo's resolution and border nor the model's input.
constexpr int kJudgedSize = 300;
// Light beside the field, as a share of its area, that could be a second field.
constexpr double kRoomForAnotherField = 0.08;

// The largest JPEG reduction that keeps `side` pixels above what the input needs.
int ReductionFor(double side, const InputSpec& spec) {
  const double needed = kOversampling * std::max(spec.size, kJudgedSize);
  int reduction = spec.reduced_decoding ? 8 : 1;
  while (reduction > 1 && side / reduction < needed) reduction /= 2;
  return reduction;
}

// `box` of `rgb` at size x size. What lies outside `visible` is black.
cv::Mat Resample(const cv::Mat& rgb, const cv::Rect2d& box, const cv::Rect& visible, int size,
                 Resizing resizing = Resizing::kArea) {
  const cv::Rect source = cv::Rect(cv::Point(box.tl()), cv::Point(box.br())) & visible;
  const auto place = [&](cv::Point point) {
    return cv::Point(cvRound((point.x - box.x) * size / box.width),
                     cvRound((point.y - box.y) * size / box.height));
  };
  cv::Mat square = cv::Mat::zeros(size, size, CV_8UC3);
  cv::Mat target =
      square(cv::Rect(place(source.tl()), place(source.br())) & cv::Rect(0, 0, size, size));
  if (resizing == Resizing::kBilinear || resizing == Resizing::kBicubic) {
    ResizeSmoothly(rgb(source), target, resizing == Resizing::kBicubic);
  } else if (resizing == Resizing::kOpenCv || source.width < target.cols) {
    cv::resize(rgb(source), target, target.size());
  } else if (source.height < target.rows) {
    cv::resize(rgb(source), target, target.size(), 0, 0, cv::INTER_AREA);
  } else {
    Shrink(rgb(source), target);
  }
  return square;
}

// This removes burned-in names and dates, and the camera's notch.
void BlackOutCorners(cv::Mat& rgb, const cv::Rect2d& field) {
  const cv::Point2d centre = (field.tl() + field.br()) / 2;
  for (int y = 0; y < rgb.rows; ++y) {
    const double height = (y + 0.5 - centre.y) / (field.height / 2);
    const double reach = field.width / 2 * std::sqrt(std::max(0.0, 1 - (height * height)));
    const std::ptrdiff_t left = std::clamp(cvRound(centre.x - reach), 0, rgb.cols);
    const std::ptrdiff_t right = std::clamp(cvRound(centre.x + reach), 0, rgb.cols);
    std::fill_n(rgb.ptr(y), 3 * left, 0);
    std::fill_n(rgb.ptr(y) + (3 * right), 3 * (rgb.cols - right), 0);
  }
}

cv::Mat FieldCrop(const cv::Mat& rgb, const Field& field, int size,
                  Resizing resizing = Resizing::kArea) {
  cv::Mat square = Resample(rgb, field.bounds, field.visible, size, resizing);
  BlackOutCorners(square, cv::Rect(0, 0, size, size));
  return square;
}

cv::Rect2d PaperCrop(cv::Size size) {
  const int side = std::min(size.width, cvRound(size.height * kPaperCropShare));
  return cv::Rect((size.width - side) / 2, (size.height - side) / 2, side, side);
}

std::vector<std::uint8_t> Pixels(const cv::Mat& rgb) { return {rgb.datastart, rgb.dataend}; }

std::vector<std::uint8_t> ViewOf(const cv::Mat& rgb, const cv::Rect& part) {
  return Pixels(Resample(rgb, part, part, kScreenSize));
}

struct Located {
  DecodedPhoto photo;
  Field field;

  // From decoded pixels to the photo's own.
  Box InPhoto(const cv::Rect2d& box) const {
    const double scale = std::round(static_cast<double>(photo.size.width) / photo.rgb.cols);
    return {.left = box.x * scale,
            .top = box.y * scale,
            .width = box.width * scale,
            .height = box.height * scale};
  }
};

Field OnlyField(const cv::Mat& rgb, const Screen* screen) {
  const std::optional<Field> field = FindField(rgb);
  if (!field) RequireNotBlank(rgb);
  if (screen != nullptr && (!field || field->light_beside > kRoomForAnotherField))
    screen->RequireOneField(ViewOf(rgb, WithoutBorders(rgb)));
  if (field) return *field;
  throw Error(
      Code::kNotFundus,
      "The picture does not show a fundus camera's round field. Send the whole photo, uncropped.");
}

Located DecodeAndLocate(const PhotoFile& file, const InputSpec& spec, const Screen* screen,
                        JpegOffload* offload) {
  const auto& [bytes, header] = file;
  const auto shorter_side = static_cast<double>(std::min(header.width, header.height));
  int reduction = header.format == PhotoFormat::kJpeg ? ReductionFor(shorter_side, spec) : 1;
  for (;;) {
    const DecodedPhoto photo = DecodePhoto(bytes, header, reduction, offload);
    const Field field = OnlyField(photo.rgb, screen);
    const auto [narrowest, across] = std::minmax(field.bounds.width, field.bounds.height);
    // A wide border can leave the field too coarse at the scale that the frame suggested.
    const int enough = ReductionFor(narrowest * reduction, spec);
    if (enough < reduction) {
      reduction = enough;
    } else if (across < kMinFieldPixels) {
      throw Error(Code::kTooSmall,
                  "The round field is {:.0f} pixels across; at least {} are needed.", across,
                  kMinFieldPixels);
    } else {
      return {.photo = photo, .field = field};
    }
  }
}

// `field_crop` is used if it is the very crop that `spec` asks for.
PreparedPhoto Crop(const Located& located, const InputSpec& spec, cv::Mat field_crop) {
  const cv::Mat& rgb = located.photo.rgb;
  cv::Rect2d box = located.field.bounds;
  cv::Mat input = std::move(field_crop);
  if (spec.crop != CropRule::kField) {
    box = spec.crop == CropRule::kPaper ? PaperCrop(rgb.size())
                                        : cv::Rect2d(0, 0, rgb.cols, rgb.rows);
    input = Resample(rgb, box, {{}, rgb.size()}, spec.size, spec.resizing);
  } else if (input.cols != spec.size || spec.resizing != Resizing::kArea) {
    input = FieldCrop(rgb, located.field, spec.size, spec.resizing);
  }
  return {.rgb = Pixels(input),
          .crop = located.InPhoto(box),
          .width = located.photo.size.width,
          .height = located.photo.size.height};
}

Anatomy PlacedIn(const Box& box, Anatomy anatomy) {
  for (Point* point : {&anatomy.disc, &anatomy.fovea}) *point = box.PixelAt(*point);
  return anatomy;
}

}  // namespace

PreparedPhoto PreparePhoto(const PhotoFile& file, const InputSpec& spec, const Screen& screen,
                           JpegOffload* offload) {
  const Located located = DecodeAndLocate(file, spec, spec.screen ? &screen : nullptr, offload);
  const cv::Mat judged = FieldCrop(located.photo.rgb, located.field, kJudgedSize);
  RequireFundusColours(judged);
  PreparedPhoto prepared = Crop(located, spec, judged);
  if (spec.screen) {
    prepared.anatomy = PlacedIn(located.InPhoto(located.field.bounds),
                                screen.Examine(ViewOf(judged, {{}, judged.size()})));
  }
  return prepared;
}

PreparedPhoto PrepareUnscreened(std::string_view bytes, const InputSpec& spec) {
  return Crop(DecodeAndLocate(bytes, spec, nullptr, nullptr), spec, {});
}

Picture FieldAlone(const PhotoFile& file, const Screen* screen) {
  const InputSpec spec{.size = 600, .reduced_decoding = true};
  const auto [photo, field] = DecodeAndLocate(file, spec, screen, nullptr);
  const int factor = ReductionFor(std::min(field.bounds.width, field.bounds.height), spec);
  const cv::Size size = photo.rgb.size() / factor;
  Picture picture{.width = size.width,
                  .height = size.height,
                  .rgb = std::vector<std::uint8_t>(std::size_t{3} * size.area())};
  cv::Mat whole(size, CV_8UC3, picture.rgb.data());
  const cv::Rect visible =
      cv::Rect(field.visible.tl() / factor, field.visible.br() / factor) & cv::Rect({}, size);
  const cv::Mat source = photo.rgb({visible.tl() * factor, visible.size() * factor});
  factor == 1 ? source.copyTo(whole(visible)) : Shrink(source, whole(visible));
  BlackOutCorners(whole, {field.bounds.tl() / factor, field.bounds.br() / factor});
  return picture;
}

std::vector<std::uint8_t> ScreenView(std::span<const std::uint8_t> rgb, int size) {
  return ViewOf({size, size, CV_8UC3, const_cast<std::uint8_t*>(rgb.data())}, {0, 0, size, size});
}

std::vector<std::uint8_t> Blurred(std::span<const std::uint8_t> rgb, int size) {
  std::vector<std::uint8_t> pixels(rgb.begin(), rgb.end());
  cv::Mat picture(size, size, CV_8UC3, pixels.data());
  cv::GaussianBlur(picture, picture, {}, size / 20.0);
  return pixels;
}

}  // namespace oculax
