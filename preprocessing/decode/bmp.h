#pragma once

#include <string_view>

#include <opencv2/core/mat.hpp>
#include "preprocessing/decode/header.h"

namespace oculax {

PhotoHeader BmpHeader(std::string_view bytes);

// Uncompressed, of 8 to 32 bits a pixel.
cv::Mat DecodeBmp(std::string_view bytes);

}  // namespace oculax
