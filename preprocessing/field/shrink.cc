#include "preprocessing/field/shrink.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

namespace oculax {
namespace {

using Pixel = float __attribute__((vector_size(16)));  // Red, green, blue, and one that is ignored.

// Keys's cubic, with a = -0.5.
double Cubic(double x) {
  if (x < 1) return (((1.5 * x) - 2.5) * x * x) + 1;
  return x < 2 ? (((((-0.5 * x) + 2.5) * x) - 4) * x) + 2 : 0;
}

// For each target position: `taps` weights, from the source position `first`.
struct Coverage {
  Coverage(int from, int to)
      : taps(std::min(from, ((from + to - 1) / to) + (from % to == 0 ? 0 : 1))) {
    const double scale = static_cast<double>(from) / to;
    for (int i = 0; i < to; ++i) {
      const int start = first.emplace_back(std::min(static_cast<int>(i * scale), from - taps));
      for (int at = start; at < start + taps; ++at) {
        weights.push_back(static_cast<float>(
            std::max(0.0, std::min(at + 1.0, (i + 1) * scale) - std::max<double>(at, i * scale)) /
            scale));
      }
    }
  }

  Coverage(int from, int to, bool cubic) {
    const double scale = static_cast<double>(from) / to;
    const double width = std::max(scale, 1.0);
    const double reach = (cubic ? 2 : 1) * width;
    taps = std::min(from, static_cast<int>(2 * reach) + 2);
    for (int i = 0; i < to; ++i) {
      const double centre = (i + 0.5) * scale;
      const int start =
          first.emplace_back(std::clamp(static_cast<int>(centre - reach), 0, from - taps));
      for (int at = start; at < start + taps; ++at) {
        const double distance = std::abs(at + 0.5 - centre) / width;
        weights.push_back(
            static_cast<float>(cubic ? Cubic(distance) : std::max(0.0, 1 - distance)));
      }
      const std::span own = std::span(weights).last(taps);
      const float sum = std::reduce(own.begin(), own.end());
      for (float& weight : own) weight /= sum;
    }
  }

  int taps;
  std::vector<int> first;
  std::vector<float> weights;
};

[[gnu::target_clones("arch=x86-64-v3", "default")]] void ShrinkRows(const cv::Mat& source,
                                                                    cv::Mat& target,
                                                                    const Coverage& down,
                                                                    const Coverage& across) {
  const std::size_t samples = std::size_t{3} * source.cols;
  std::vector<float> buffer(samples + 1);
  float* __restrict const line = buffer.data();
  const float* row_weight = down.weights.data();
  for (int y = 0; y < target.rows; ++y) {
    std::fill_n(line, samples, 0.5F);  // The weights across sum to one, so this rounds the result.
    for (int tap = 0; tap < down.taps; ++tap) {
      const uchar* __restrict const row = source.ptr(down.first[y] + tap);
      const float weight = *row_weight++;
      if (weight == 0) continue;
      for (std::size_t i = 0; i < samples; ++i) line[i] += weight * static_cast<float>(row[i]);
    }
    const float* weight = across.weights.data();
    const int taps = across.taps;
    uchar* __restrict out = target.ptr(y);
    for (const std::ptrdiff_t first : across.first) {
      Pixel sum{};
      for (int tap = 0; tap < taps; ++tap) {
        Pixel pixel;
        std::memcpy(&pixel, line + (3 * (first + tap)), sizeof pixel);
        sum += *weight++ * pixel;
      }
      for (int c = 0; c < 3; ++c)
        *out++ = static_cast<uchar>(std::clamp(static_cast<int>(sum[c]), 0, 255));
    }
  }
}

}  // namespace

void Shrink(const cv::Mat& source, cv::Mat target) {
  ShrinkRows(source, target, {source.rows, target.rows}, {source.cols, target.cols});
}

void ResizeSmoothly(const cv::Mat& source, cv::Mat target, bool cubic) {
  ShrinkRows(source, target, {source.rows, target.rows, cubic}, {source.cols, target.cols, cubic});
}

}  // namespace oculax
