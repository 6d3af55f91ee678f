#include "results/fundus/overlay.h"

#include <png.h>
#include <algorithm>
#include <format>
#include <memory>
#include <opencv2/imgproc.hpp>

#include "core/error.h"
#include "models/attribution/heat.h"
#include "preprocessing/decode/decode.h"

namespace oculax {
namespace {

// Few levels keep the PNG small, and the eye does not miss the rest.
constexpr int kGreyLevels = 64;
constexpr int kHeatLevels = 64;
constexpr int kTypicalGrey = 23;

// The BGR colour for each heat (row) and grey (column). Inferno brightens steadily, so it reads
// the same with any colour vision.
cv::Mat3b Palette() {
  cv::Mat1b ramp(kHeatLevels, 1);
  for (int heat = 0; heat < kHeatLevels; ++heat)
    ramp(heat) = cv::saturate_cast<uchar>(heat * 255.0 / (kHeatLevels - 1));
  cv::Mat3b colours;
  cv::applyColorMap(ramp, colours, cv::COLORMAP_INFERNO);
  cv::Mat3b palette(kHeatLevels, kGreyLevels);
  for (int heat = 0; heat < kHeatLevels; ++heat) {
    const double opacity = std::clamp(1.2 * ((ramp(heat) / 255.0) - 0.15), 0.0, 0.7);
    for (int grey = 0; grey < kGreyLevels; ++grey) {
      palette(heat, grey) = cv::Vec3d(colours(heat)) * opacity +
                            cv::Vec3d::all(grey * 255.0 / (kGreyLevels - 1)) * (1 - opacity);
    }
  }
  return palette;
}

// In the lower left corner, which a round field leaves free.
void DrawLegend(const cv::Mat3b& palette, cv::Mat3b& picture) {
  const double unit = std::min(picture.cols, picture.rows) / 100.0;
  const auto at = [&](double right, double up) {
    return cv::Point(cvRound(right * unit), picture.rows - cvRound(up * unit));
  };
  picture(cv::Rect(at(0, 12), at(25, 0))) = cv::Vec3b();
  const cv::Mat bar = picture(cv::Rect(at(1, 11), at(24, 8.5)));
  cv::resize(palette.col(kTypicalGrey).t(), bar, bar.size());
  const auto write = [&](const std::string& text, cv::Point start) {
    cv::putText(picture, text, start, cv::FONT_HERSHEY_SIMPLEX, 0.092 * unit, cv::Scalar::all(255),
                std::max(1, cvRound(0.16 * unit)), cv::LINE_AA);
  };
  write("0", at(1, 5.2));
  write(std::format("{:g} mm", kFullHeatMm), at(13, 5.2));
  write("per 1% of area", at(1, 1.5));
}

cv::Mat3b Blend(const cv::Mat1b& grey, const cv::Mat1b& heat, const Box& crop, double scale) {
  const double across = scale * crop.width / heat.cols;
  const double down = scale * crop.height / heat.rows;
  const cv::Matx23d to_photo(across, 0, (scale * crop.left) + ((across - 1) / 2),  //
                             0, down, (scale * crop.top) + ((down - 1) / 2));
  cv::Mat1b placed;
  cv::warpAffine(heat, placed, to_photo, grey.size());
  static const cv::Mat3b palette = Palette();
  cv::Mat3b blended(grey.size());
  for (int y = 0; y < grey.rows; ++y) {
    for (int x = 0; x < grey.cols; ++x) blended(y, x) = palette(placed(y, x), grey(y, x));
  }
  DrawLegend(palette, blended);
  return blended;
}

// Green shows the vessels best. It is stretched so that a dark photo is legible too.
cv::Mat1b Backdrop(const cv::Mat& rgb) {
  cv::Mat1b grey;
  cv::extractChannel(rgb, grey, 1);
  const double typical = cv::mean(grey, grey > 4)[0];
  grey.convertTo(grey, CV_8U, kTypicalGrey / std::max(typical, 20.0));
  return cv::Mat(cv::min(grey, kGreyLevels - 1));
}

cv::Mat1b Backdrop(std::string_view photo_bytes) {
  return Backdrop(DecodePhoto(photo_bytes, ReadPhotoHeader(photo_bytes), 1).rgb);
}

cv::Mat Wrapped(std::span<const std::uint8_t> rgb, int size) {
  return {size, size, CV_8UC3, const_cast<std::uint8_t*>(rgb.data())};
}

// Its text chunk comes first, where a later run looks to tell an overlay from a photo.
std::string Png(const cv::Mat& bgr) {
  std::string file;
  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp cause) {
        throw Error(Code::kFailed, "A PNG cannot be written: {}.", cause);
      },
      nullptr);
  png_infop info = png_create_info_struct(png);
  const std::shared_ptr<void> destroy(nullptr,
                                      [&](void*) { png_destroy_write_struct(&png, &info); });
  png_set_write_fn(
      png, &file,
      [](png_structp writer, png_bytep bytes, std::size_t count) {
        static_cast<std::string*>(png_get_io_ptr(writer))
            ->append(reinterpret_cast<const char*>(bytes), count);
      },
      [](png_structp) {});
  png_set_IHDR(png, info, bgr.cols, bgr.rows, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  const png_text mark{PNG_TEXT_COMPRESSION_NONE, const_cast<char*>("Software"),
                      const_cast<char*>("oculax")};
  png_set_text(png, info, &mark, 1);
  png_set_compression_level(png, 1);
  png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
  png_write_info(png, info);
  png_set_bgr(png);
  for (int y = 0; y < bgr.rows; ++y) png_write_row(png, bgr.ptr(y));
  png_write_end(png, nullptr);
  return file;
}

cv::Mat1b HeatLevels(std::span<const float> attributions, int size) {
  cv::Mat1b heat;
  cv::Mat(Heat(attributions, size), true)
      .reshape(1, size)
      .convertTo(heat, CV_8U, (kHeatLevels - 1) / kFullHeatMm);
  return cv::Mat(cv::min(heat, kHeatLevels - 1));
}

}  // namespace

std::string OverlayPng(std::string_view photo_bytes, const Box& crop,
                       std::span<const float> attributions, int size, std::size_t max_bytes) {
  const cv::Mat1b heat = HeatLevels(attributions, size);
  cv::Mat1b grey = Backdrop(photo_bytes);
  const double full_width = grey.cols;
  for (;; cv::resize(grey, grey, (grey.size() + cv::Size(1, 1)) / 2, 0, 0, cv::INTER_AREA)) {
    std::string png = Png(Blend(grey, heat, crop, grey.cols / full_width));
    if (png.size() <= max_bytes || grey.cols <= size) return png;
  }
}

std::string CropOverlayPng(std::span<const std::uint8_t> rgb, std::span<const float> attributions,
                           int size) {
  const Box whole{.width = 1.0 * size, .height = 1.0 * size};
  return Png(Blend(Backdrop(Wrapped(rgb, size)), HeatLevels(attributions, size), whole, 1));
}

Picture CaptionedOverlay(std::string_view photo_bytes, const Box& crop,
                         std::span<const float> attributions, int size,
                         const std::vector<std::string>& caption) {
  constexpr int kLineHeight = 26;
  constexpr int kMargin = 12;
  cv::Mat1b grey = Backdrop(photo_bytes);
  const double scale = static_cast<double>(kCaptionedSide) / std::max(grey.cols, grey.rows);
  cv::resize(grey, grey,
             {std::max(cvRound(grey.cols * scale), 1), std::max(cvRound(grey.rows * scale), 1)}, 0,
             0, cv::INTER_AREA);
  const int text_height = (kLineHeight * static_cast<int>(caption.size())) + kMargin;
  cv::Mat3b picture = cv::Mat3b::zeros(grey.rows + text_height, kCaptionedSide);
  cv::cvtColor(Blend(grey, HeatLevels(attributions, size), crop, scale),
               picture(cv::Rect({(kCaptionedSide - grey.cols) / 2, 0}, grey.size())),
               cv::COLOR_BGR2RGB);
  int baseline = grey.rows;
  for (const std::string& line : caption) {
    baseline += kLineHeight;
    cv::putText(picture, line, {kMargin, baseline}, cv::FONT_HERSHEY_SIMPLEX, 0.55,
                cv::Scalar::all(255), 1, cv::LINE_AA);
  }
  return {
      .width = picture.cols, .height = picture.rows, .rgb = {picture.datastart, picture.dataend}};
}

}  // namespace oculax
