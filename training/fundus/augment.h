#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace oculax {

// A square field crop as another camera might have taken it, at size x size: turned, mirrored,
// through a narrower lens, with its top and bottom cut off, and in other colours and focus.
std::vector<std::uint8_t> Augment(std::span<const std::uint8_t> rgb, int size,
                                  std::mt19937_64& random);

}  // namespace oculax
