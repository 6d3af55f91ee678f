#include "preprocessing/decode/decode.h"

#include <opencv2/core.hpp>
#include <opencv2/core/utils/logger.hpp>

#include "preprocessing/decode/bmp.h"
#include "preprocessing/decode/png.h"
#include "preprocessing/decode/tiff.h"
#include "preprocessing/dicom/pixels.h"

namespace oculax {
namespace {

// Cameras put 10, 12 or 14 bits in 16-bit files without saying so; the brightest sample tells.
cv::Mat ToEightBits(const cv::Mat& deep) {
  double brightest = 0;
  cv::minMaxLoc(deep.reshape(1), nullptr, &brightest);
  int dropped_bits = 0;
  while (brightest >= (256 << dropped_bits)) dropped_bits += 2;
  const double step = 1 << dropped_bits;
  cv::Mat rgb;
  deep.convertTo(rgb, CV_8U, 1 / step, -(step - 1) / (2 * step));  // The offset makes it a shift.
  return rgb;
}

DecodedPhoto DecodeAtAnyDepth(std::string_view bytes, const PhotoHeader& header, int reduction,
                              JpegOffload* offload) {
  const cv::Size size(static_cast<int>(header.width), static_cast<int>(header.height));
  if (header.dicom) return {.rgb = DecodeDicom(bytes, *header.dicom, reduction), .size = size};
  if (header.format == PhotoFormat::kJpeg) return DecodeJpeg(bytes, reduction, offload);
  if (header.format == PhotoFormat::kTiff) return DecodeTiff(bytes);
  if (header.format == PhotoFormat::kBmp) return {.rgb = DecodeBmp(bytes), .size = size};
  const cv::Mat plain = DecodePlainPng(bytes, header);
  return plain.empty() ? DecodeWithLibpng(bytes) : DecodedPhoto{.rgb = plain, .size = size};
}

}  // namespace

DecodedPhoto DecodePhoto(std::string_view bytes, const PhotoHeader& header, int reduction,
                         JpegOffload* offload) {
  // Photos are worked on side by side, so a pool of OpenCV's own would overrun the CPU quota.
  // Its log could quote a file's tags.
  [[maybe_unused]] static const bool configured = [] {
    cv::setNumThreads(0);
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    return true;
  }();
  // For each thread. IPP takes slow generic code on processors that are not Intel's.
  cv::ipp::setUseIPP(false);
  DecodedPhoto photo = DecodeAtAnyDepth(bytes, header, reduction, offload);
  if (photo.rgb.depth() == CV_16U) photo.rgb = ToEightBits(photo.rgb);
  return photo;
}

}  // namespace oculax
