#pragma once

#include <opencv2/core/mat.hpp>
#include <string_view>

#include "preprocessing/decode/header.h"
#include "preprocessing/decode/orientation.h"

namespace oculax {

PhotoHeader PngHeader(std::string_view bytes);
void RequireWholePng(std::string_view bytes);

// 8-bit RGB or RGBA without interlacing or EXIF, in half of libpng's time, which goes on zlib and
// on filtering a byte at a time. Empty for any other kind and for any irregularity, so that
// libpng alone decides what is refused.
cv::Mat DecodePlainPng(std::string_view bytes, const PhotoHeader& header);

// Any kind, as RGB of 8 or 16 bits.
DecodedPhoto DecodeWithLibpng(std::string_view bytes);

}  // namespace oculax
