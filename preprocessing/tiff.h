#pragma once

#include <opencv2/core/mat.hpp>
#include <string_view>

#include "preprocessing/header.h"

namespace oculax {

PhotoHeader TiffHeader(std::string_view bytes);

// Upright 8-bit RGB in strips, as cameras write it, read straight into place: OpenCV converts it
// to RGBA and back. Empty for any other kind of TIFF.
cv::Mat DecodePlainTiff(std::string_view bytes);

}  // namespace oculax
