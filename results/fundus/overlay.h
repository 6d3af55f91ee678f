#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "preprocessing/photo.h"

namespace oculax {

// `attributions` are a square map in millimetres; see heat.h.

// A PNG of the upright photo in grey, with the heat in colour over its crop, and a legend. It has
// the photo's own size, halved as often as it takes to fit in `max_bytes`.
std::string OverlayPng(std::string_view photo_bytes, const Box& crop,
                       std::span<const float> attributions, int size, std::size_t max_bytes);

// A prepared photo's overlay, to show to people.
std::string CropOverlayPng(std::span<const std::uint8_t> rgb, std::span<const float> attributions,
                           int size);

constexpr int kCaptionedSide = 800;

// The same overlay, fitted to a square of kCaptionedSide, above lines of ASCII text.
Picture CaptionedOverlay(std::string_view photo_bytes, const Box& crop,
                         std::span<const float> attributions, int size,
                         const std::vector<std::string>& caption);

}  // namespace oculax
