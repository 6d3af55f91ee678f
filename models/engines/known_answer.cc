#include "models/engines/known_answer.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace oculax {
namespace {

constexpr std::size_t kDigestLength = 64;

// An orange disc crossed by dark lines, lit from one side. Stored models depend on it, so it is
// in whole numbers and may never change.
std::vector<std::uint8_t> Pattern(int size) {
  std::vector<std::uint8_t> rgb;
  for (int row = 0; row < size; ++row) {
    for (int column = 0; column < size; ++column) {
      const int x = (column * 300 / size) - 150;
      const int y = (row * 300 / size) - 150;
      const int light =
          std::max(0, 22500 - (x * x) - (y * y)) > 0 ? 200 + (x / 4) - (std::abs(y) / 3) : 0;
      const bool line = ((x * x / 90) + y + 300) % 47 < 3;
      for (const int share : {100, line ? 35 : 50, 25})
        rgb.push_back(static_cast<std::uint8_t>(light * share / 100));
    }
  }
  return rgb;
}

}  // namespace

std::vector<float> KnownAnswer(Engine& engine, const Card& card) {
  std::vector<float> pixels(card.PixelCount());
  card.scaling.Apply(Pattern(card.input.size), pixels);
  const std::vector<float> covariates = card.covariates.Neutral();
  const std::vector<float> features =
      engine.Features({.count = 1, .pixels = pixels, .covariates = covariates});
  std::vector<float> digest(std::min(features.size(), kDigestLength));
  for (std::size_t i = 0; i < features.size(); ++i) digest[i % digest.size()] += features[i];
  if (!std::ranges::all_of(digest, [](float value) { return std::isfinite(value); })) {
    throw Error(Code::kDeviceFault, "The model gives NaN or infinity on {}.", engine.traits().name);
  }
  return digest;
}

void RequireKnownAnswer(Engine& engine, const Card& card) {
  const std::vector<float> digest = KnownAnswer(engine, card);
  double error = digest.size() == card.known_answer.size() ? 0 : INFINITY;
  double norm = 0;
  for (std::size_t i = 0; i < std::min(digest.size(), card.known_answer.size()); ++i) {
    error = std::hypot(error, digest[i] - card.known_answer[i]);
    norm = std::hypot(norm, card.known_answer[i]);
  }
  const Engine::Traits traits = engine.traits();
  if (error > traits.feature_tolerance * norm) {
    throw Error(Code::kDeviceFault,
                "The model fails its known-answer check on {} ({}): off by {:.2g}, where {:.2g} is "
                "allowed.",
                DeviceName(traits.device), traits.name, error / norm, traits.feature_tolerance);
  }
}

}  // namespace oculax
