#pragma once

// Pinned places for photos. The threads that prepare photos fill them, side by side and while the
// pixels are still in their caches, so the one thread that drives the device copies nothing.

#include <memory>
#include <mutex>
#include <vector>

#include "models/engines/cuda/memory.h"
#include "models/engines/engine.h"

namespace oculax::cuda {

// Thread-safe. It lives until the last of its photos is let go.
class PhotoShelf : public std::enable_shared_from_this<PhotoShelf> {
 public:
  PhotoShelf(std::size_t places, std::size_t photo_bytes);

  // Null if every place is taken.
  StagedPhoto Put(Rgb photo);
  bool Holds(Rgb photo) const;

 private:
  std::size_t photo_bytes_;
  PinnedArray<std::uint8_t> memory_;
  std::mutex mutex_;
  std::vector<std::uint8_t*> free_;
};

}  // namespace oculax::cuda
