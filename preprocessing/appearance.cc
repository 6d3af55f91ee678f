#include "preprocessing/appearance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "core/statistics.h"

namespace oculax {
namespace {

constexpr int kSampleStep = 3;
constexpr int kBackgroundWindow = 13;
// Added to a level before dividing by it, so that noise in the dark does not count as contrast.
constexpr float kDarkLevel = 12;

struct Plane {
  Plane(const cv::Mat& rgb, int channel) {
    cv::extractChannel(rgb, bytes, channel);
    bytes.convertTo(smooth, CV_32F);
    cv::GaussianBlur(smooth, smooth, {5, 5}, 1);
    cv::blur(bytes, background, {kBackgroundWindow, kBackgroundWindow});
  }

  float Level(cv::Point at) const { return static_cast<float>(background(at)) + kDarkLevel; }
  float Contrast(cv::Point at) const {
    return std::abs(smooth(at) + kDarkLevel - Level(at)) / Level(at);
  }
  float Grain(cv::Point at) const {
    return std::abs(static_cast<float>(bytes(at)) - smooth(at)) / Level(at);
  }

  // A vessel is darker than both of its sides, along its length. An edge has one brighter side,
  // and a speck is dark in every direction.
  float Ridge(cv::Point at) const {
    static const std::array<cv::Point, 4> kAcross{{{3, 0}, {0, 3}, {2, 2}, {2, -2}}};
    float strongest = 0;
    for (const cv::Point& across : kAcross) {
      const cv::Point along(-across.y, across.x);
      float weakest = 255;
      for (const cv::Point& centre : {at - along, at, at + along}) {
        weakest = std::min(
            weakest, std::min(smooth(centre - across), smooth(centre + across)) - smooth(centre));
      }
      strongest = std::max(strongest, weakest);
    }
    return strongest / Level(at);
  }

  cv::Mat1b bytes;
  cv::Mat1f smooth;
  cv::Mat1b background;
};

// A grid over the field, clear of its rim and of where a frame cuts it off.
std::vector<cv::Point> SamplePoints(const cv::Mat3b& rgb) {
  const cv::Scalar mean = cv::mean(rgb);
  const double unlit = 2 + (0.25 * std::max({mean[0], mean[1], mean[2]}));
  const auto lit = [&](int x, int y) {
    return std::max({rgb(y, x)[0], rgb(y, x)[1], rgb(y, x)[2]}) > unlit;
  };
  constexpr int kReach = kBackgroundWindow - 3;
  const int centre = rgb.cols / 2;
  std::vector<cv::Point> points;
  for (int y = kReach; y < rgb.rows - kReach; y += kSampleStep) {
    for (int x = kReach; x < rgb.cols - kReach; x += kSampleStep) {
      const cv::Point offset(x - centre, y - centre);
      if (offset.dot(offset) < 0.75 * centre * centre && lit(x - kReach, y) && lit(x + kReach, y) &&
          lit(x, y - kReach) && lit(x, y + kReach)) {
        points.emplace_back(x, y);
      }
    }
  }
  return points;
}

void MeasureColour(const cv::Mat3b& rgb, const std::vector<cv::Point>& points, Appearance& look) {
  std::vector<double> peaks;
  cv::Vec3d total;
  cv::Matx33d products;
  double chroma = 0;
  for (const cv::Point& point : points) {
    const cv::Vec3d pixel = rgb(point);
    const auto [low, high] = std::minmax({pixel[0], pixel[1], pixel[2]});
    peaks.push_back(high);
    chroma += high - low;
    total += pixel;
    products += pixel * pixel.t();
    if (high > (1.1 * pixel[0]) + 4) look.cold_share += 1.0 / static_cast<double>(points.size());
  }
  const double light = total[0] + total[1] + total[2] + 1;
  look.brightness = Quantile(std::move(peaks), 0.9);
  look.saturation = 3 * chroma / light;
  look.red_share = total[0] / light;
  cv::Vec3d spread;
  cv::eigen(products, spread);
  look.hue_spread = std::sqrt(std::max(0.0, spread[1]) / (spread[0] + 1));
}

}  // namespace

Appearance MeasureAppearance(const cv::Mat& field_rgb) {
  const std::vector<cv::Point> points = SamplePoints(field_rgb);
  Appearance look;
  if (points.empty()) return look;
  MeasureColour(field_rgb, points, look);
  const Plane red(field_rgb, 0);
  const Plane green(field_rgb, 1);
  const auto quantile = [&](const Plane& plane, float (Plane::*measure)(cv::Point) const,
                            double share) {
    std::vector<double> values(points.size());
    std::ranges::transform(points, values.begin(),
                           [&](cv::Point at) { return (plane.*measure)(at); });
    return Quantile(std::move(values), share);
  };
  look.vessels = quantile(green, &Plane::Ridge, 0.99);
  look.grain = quantile(green, &Plane::Grain, 0.5);
  look.sharp_edges = quantile(red, &Plane::Contrast, 0.95);
  return look;
}

}  // namespace oculax
