#include "models/attribution/heat.h"

#include <cmath>
#include <opencv2/imgproc.hpp>

namespace oculax {
namespace {

constexpr double kSmoothingShare = 0.02;  // Of the map's side.
// Radii, in units of the way from the disc to the fovea, so that they follow the magnification.
// The two regions touch.
constexpr double kDiscReach = 0.45;
constexpr double kMaculaReach = 1 - kDiscReach;

double Distance(Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); }

}  // namespace

std::vector<float> Heat(std::span<const float> attributions, int size) {
  cv::Mat1f map;
  cv::GaussianBlur(cv::Mat1f(size, size, const_cast<float*>(attributions.data())), map, {},
                   kSmoothingShare * size);
  map = cv::abs(map) * (size * size / 100.0);
  return {map.begin(), map.end()};
}

RegionShares ShareByRegion(std::span<const float> heat, int size, const Box& crop,
                           const Anatomy& anatomy) {
  const Point disc = crop.Within(anatomy.disc);
  const Point fovea = crop.Within(anatomy.fovea);
  const double unit = Distance(disc, fovea);
  RegionShares sums{.rest = 0};
  auto value = heat.begin();
  for (int y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x) {
      const Point at{.x = (x + 0.5) / size, .y = (y + 0.5) / size};
      (Distance(at, disc) < kDiscReach * unit      ? sums.disc
       : Distance(at, fovea) < kMaculaReach * unit ? sums.macula
                                                   : sums.rest) += *value++;
    }
  }
  const double total = sums.disc + sums.macula + sums.rest;
  if (!(total > 0)) return {};
  return {.disc = sums.disc / total, .macula = sums.macula / total, .rest = sums.rest / total};
}

}  // namespace oculax
