#pragma once

#include <opencv2/core/mat.hpp>

namespace oculax {

// Screening always sees the field at this size, so its verdict depends on neither the photo's
// resolution and border nor the model's input.
constexpr int kScreeningSize = 300;

// Refuses a field crop that is not a usable colour photo of a retina.
void RequireUsableFundus(const cv::Mat& field_rgb);

// Refuses an image in which no field was found, as blank or as something else.
[[noreturn]] void RefuseWithoutField(const cv::Mat& rgb);

}  // namespace oculax
