#include "training/fundus/augment.h"

#include <cmath>
#include <opencv2/imgproc.hpp>

namespace oculax {
namespace {

class Dice {
 public:
  explicit Dice(std::mt19937_64& random) : random_(&random) {}
  double Between(double low, double high) {
    return std::uniform_real_distribution(low, high)(*random_);
  }
  bool Chance(double probability) { return Between(0, 1) < probability; }
  double Factor(double most) { return std::pow(most, Between(-1, 1)); }

 private:
  std::mt19937_64* random_;
};

cv::Mat Reframe(const cv::Mat& photo, Dice& dice) {
  const double radius = photo.cols / 2.0;
  // A 30° camera magnifies half as much again as a 45° one, and is often aimed at the disc,
  // which lies to one side.
  const double zoom = dice.Chance(0.35) ? dice.Between(1.15, 1.7) : dice.Between(0.97, 1.15);
  const double slack = radius * std::max(0.02, 1.1 - (1 / zoom));
  const double aim_x = radius + (slack * dice.Between(-1, 1));
  const double aim_y = radius + (slack * dice.Between(-0.4, 0.4));
  cv::Matx23d move =
      cv::getRotationMatrix2D_(cv::Point2d(aim_x, aim_y), dice.Between(-25, 25), zoom);
  move(0, 2) += radius - aim_x;
  move(1, 2) += radius - aim_y;
  cv::Mat moved;
  cv::warpAffine(photo, moved, move, photo.size());
  if (dice.Chance(0.5)) cv::flip(moved, moved, 1);
  if (dice.Chance(0.5)) cv::flip(moved, moved, 0);
  return moved;
}

void Recolour(cv::Mat& photo, Dice& dice) {
  const auto saturation = static_cast<float>(dice.Factor(1.35));
  cv::transform(photo, photo,
                (cv::Matx33f::eye() * saturation) + cv::Matx33f::all((1 - saturation) / 3));
  const double exposure = dice.Factor(1.4);
  const double gamma = dice.Factor(1.3);
  cv::Mat curves(1, 256, CV_8UC3);
  for (int channel = 0; channel < 3; ++channel) {
    const double gain = 255 * exposure * dice.Factor(1.15);
    for (int level = 0; level < 256; ++level) {
      curves.at<cv::Vec3b>(level)[channel] =
          cv::saturate_cast<uchar>(gain * std::pow(level / 255.0, gamma));
    }
  }
  cv::LUT(photo, curves, photo);
}

void Refocus(cv::Mat& photo, Dice& dice) {
  cv::Mat blurred;
  cv::GaussianBlur(photo, blurred, {5, 5}, 1);
  const double sharpening = dice.Between(-0.6, 1.2);
  cv::addWeighted(photo, 1 + sharpening, blurred, -sharpening, 0, photo);
}

void MaskField(cv::Mat& photo, Dice& dice) {
  cv::Mat outside(photo.size(), CV_8U, 255);
  cv::circle(outside, {photo.cols - 1, photo.rows - 1}, photo.cols, 0, cv::FILLED, cv::LINE_8,
             /*shift=*/1);
  const int cut = dice.Chance(0.3) ? cvRound(photo.rows * dice.Between(0.03, 0.15)) : 0;
  outside.rowRange(0, cut) = 255;
  outside.rowRange(photo.rows - cut, photo.rows) = 255;
  photo.setTo(0, outside);
}

}  // namespace

std::vector<std::uint8_t> Augment(std::span<const std::uint8_t> rgb, int size,
                                  std::mt19937_64& random) {
  const int side = cvRound(std::sqrt(static_cast<double>(rgb.size()) / 3));
  Dice dice(random);
  cv::Mat photo =
      Reframe(cv::Mat(side, side, CV_8UC3, const_cast<std::uint8_t*>(rgb.data())), dice);
  cv::resize(photo, photo, {size, size}, 0, 0, cv::INTER_AREA);
  Recolour(photo, dice);
  Refocus(photo, dice);
  MaskField(photo, dice);
  return {photo.datastart, photo.dataend};
}

}  // namespace oculax
