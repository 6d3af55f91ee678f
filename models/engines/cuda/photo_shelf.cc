#include "models/engines/cuda/photo_shelf.h"

#include <algorithm>
#include <functional>

namespace oculax::cuda {

PhotoShelf::PhotoShelf(std::size_t places, std::size_t photo_bytes)
    : photo_bytes_(photo_bytes), memory_(places * photo_bytes) {
  for (std::size_t i = 0; i < places; ++i) free_.push_back(&memory_.values()[i * photo_bytes]);
}

StagedPhoto PhotoShelf::Put(Rgb photo) {
  std::unique_lock lock(mutex_);
  if (free_.empty() || photo.size() != photo_bytes_) return nullptr;
  std::uint8_t* const place = free_.back();
  free_.pop_back();
  lock.unlock();
  std::ranges::copy(photo, place);
  return {place, [shelf = shared_from_this()](std::uint8_t* freed) {
            const std::scoped_lock relock(shelf->mutex_);
            shelf->free_.push_back(freed);
          }};
}

bool PhotoShelf::Holds(Rgb photo) const {
  const std::span<const std::uint8_t> all = memory_.values();
  return std::less_equal{}(all.data(), photo.data()) &&
         std::less{}(photo.data(), std::to_address(all.end()));
}

}  // namespace oculax::cuda
