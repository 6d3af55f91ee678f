#include "models/network/backbone.h"

#include "core/error.h"
#include "core/text.h"

namespace oculax {

void PixelScaling::Apply(std::span<const std::uint8_t> rgb, std::span<float> scaled) const {
  std::array<float, 3> gain{};
  std::array<float, 3> offset{};
  for (std::size_t c = 0; c < 3; ++c) {
    gain[c] = 1 / (255 * sd[c]);
    offset[c] = -mean[c] / sd[c];
  }
  for (std::size_t i = 0; i < rgb.size(); i += 3) {
    for (std::size_t c = 0; c < 3; ++c)
      scaled[i + c] = (static_cast<float>(rgb[i + c]) * gain[c]) + offset[c];
  }
}

Backbone BackboneNamed(std::string_view name) {
  if (name == "xception") return {.graph = Xception(), .scaling = {}};
  if (name == "resnet18") {
    return {.graph = ResNet18(),
            .scaling = {.mean = {0.485F, 0.456F, 0.406F}, .sd = {0.229F, 0.224F, 0.225F}}};
  }
  throw Error(Code::kUsage, "The backbone must be xception or resnet18, but is {}.", Quoted(name));
}

}  // namespace oculax
