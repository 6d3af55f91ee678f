#pragma once

#include <opencv2/core/mat.hpp>

namespace oculax {

// What the lit part of a field crop looks like. All but `brightness` are ratios, which exposure
// changes little.
struct Appearance {
  double brightness = 0;  // Of the brightest channel, 0-255, that a tenth of the field exceeds.
  double saturation = 0;
  double hue_spread = 0;  // Zero for one channel shown in grey or in a tint.
  double red_share = 0;   // Of the light in all three channels.
  double cold_share = 0;  // Of pixels that are clearly green or blue.
  double vessels = 0;     // Strength of the clearest thin dark lines.
  double grain = 0;       // Typical pixel-to-pixel noise.
  double sharp_edges =
      0;  // Local contrast in the red channel that a twentieth of the field exceeds.
};

Appearance MeasureAppearance(const cv::Mat& field_rgb);

}  // namespace oculax
