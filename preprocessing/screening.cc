#include "preprocessing/screening.h"

#include <opencv2/core.hpp>

#include "core/error.h"
#include "preprocessing/appearance.h"

namespace oculax {

// Each limit lies beyond all but a few in a thousand of the ODIR photos with clear media.
void RequireUsableFundus(const cv::Mat& field_rgb) {
  const Appearance look = MeasureAppearance(field_rgb);
  if (look.brightness < 16) {
    throw Error(Code::kBlank, "The photo is almost black. Take it again with more light.");
  }
  const bool grey = look.saturation < 0.08;
  const bool tinted = look.hue_spread < 0.012 && look.vessels > 0.02;
  const bool without_red = look.red_share < 0.2;
  if (grey || tinted || without_red) {
    throw Error(Code::kNotColour,
                "The photo is greyscale, tinted or red-free. Send the colour photo.");
  }
  // Blood absorbs little red light, so a retina's red channel is smooth. Faces and things have
  // shadows and outlines in every channel, and paler colours.
  if (look.cold_share > 0.5 || look.sharp_edges > 0.2 * std::min(1.0, look.saturation)) {
    throw Error(Code::kNotFundus,
                "The picture is round, but its colours and edges are not a retina's.");
  }
  const bool only_noise = look.vessels < look.grain && look.sharp_edges < 1.2 * look.grain;
  if (look.vessels < 0.006 || only_noise) {
    throw Error(
        Code::kNoRetina,
        "No retinal vessels are visible. Check focus, pupil and media, and take the photo again.");
  }
}

void RefuseWithoutField(const cv::Mat& rgb) {
  cv::Scalar mean;
  cv::Scalar spread;
  cv::meanStdDev(rgb, mean, spread);
  if (std::max({spread[0], spread[1], spread[2]}) < 4)
    throw Error(Code::kBlank, "The photo is blank.");
  throw Error(
      Code::kNotFundus,
      "The picture does not show a fundus camera's round field. Send the whole photo, uncropped.");
}

}  // namespace oculax
