#pragma once

#include <opencv2/core/mat.hpp>
#include <string_view>

#include "preprocessing/decode/header.h"
#include "preprocessing/decode/orientation.h"

namespace oculax {

PhotoHeader TiffHeader(std::string_view bytes);

// RGB of 8 or 16 bits, which may point into `bytes`.
DecodedPhoto DecodeTiff(std::string_view bytes);

}  // namespace oculax
