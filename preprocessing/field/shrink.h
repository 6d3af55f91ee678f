#pragma once

#include <opencv2/core/mat.hpp>

namespace oculax {

// Sets each pixel of `target` to the mean of the area of `source` that it covers. Both are 8-bit
// RGB. It equals cv::INTER_AREA, which takes several times as long since it works across first.
void Shrink(const cv::Mat& source, cv::Mat target);

// The same with Pillow's bilinear or bicubic filter, at any scale.
void ResizeSmoothly(const cv::Mat& source, cv::Mat target, bool cubic);

}  // namespace oculax
