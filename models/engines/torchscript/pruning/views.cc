#include "models/engines/torchscript/pruning/views.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/upsample_bilinear2d.h>

namespace oculax {

at::Tensor VariedView(const Card& card, Rgb photo, std::mt19937& random) {
  const auto between = [&](float low, float high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto sometimes = [&](float chance) { return between(0, 1) < chance; };
  const auto by_colour = [](const std::array<float, 3>& values) {
    return at::tensor(at::ArrayRef<float>(values)).view({1, 3, 1, 1});
  };
  const int size = card.input.size;
  at::Tensor view =
      at::from_blob(const_cast<std::uint8_t*>(photo.data()), {1, size, size, 3}, at::kByte)
          .permute({0, 3, 1, 2}) /
      255.0;
  if (sometimes(0.35)) {  // A narrower field, within the same surround.
    const auto side = static_cast<int>(between(0.55, 0.85) * static_cast<float>(size));
    const auto room = static_cast<float>(size - side);
    const at::Tensor part = view.narrow(2, std::lround(room * between(0.3, 0.7)), side)
                                .narrow(3, std::lround(room * between(0, 1)), side);
    view = at::upsample_bilinear2d(part, {size, size}, false) * (view.sum(1, true) > 0);
  }
  if (sometimes(0.5)) view = view.flip(3);
  if (sometimes(0.5)) {
    const float exposure = between(0.55, 1.25);
    view =
        (view * by_colour({exposure, exposure * between(0.75, 1.2), exposure * between(0.6, 1.3)}))
            .clamp_max(1);
  }
  if (sometimes(0.2)) view = view * between(0.02, 1);
  return ((view - by_colour(card.scaling.mean)) / by_colour(card.scaling.sd))
      .contiguous(at::MemoryFormat::ChannelsLast);
}

}  // namespace oculax
