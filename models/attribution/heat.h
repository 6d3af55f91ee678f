#pragma once

// A square map of signed attributions as people are shown it.

#include <span>
#include <vector>

#include "preprocessing/photo.h"

namespace oculax {

// Heat that gets the brightest colour. It is fixed, so that a photo that added little looks faint.
constexpr double kFullHeatMm = 1;

// For each pixel, how far a patch of 1% of the map would move the estimate, either way, if it were
// all like this neighbourhood. Smoothing comes first, so that the two sides of an edge cancel.
std::vector<float> Heat(std::span<const float> attributions, int size);

struct RegionShares {
  double disc = 0;  // With the retina around it, where myopic crescents lie.
  double macula = 0;
  double rest = 1;
};

// `heat` covers `crop`, and may be all ones to get the regions' shares of the area.
RegionShares ShareByRegion(std::span<const float> heat, int size, const Box& crop,
                           const Anatomy& anatomy);

}  // namespace oculax
