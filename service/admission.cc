#include "service/admission.h"

#include "core/error.h"

namespace oculax {

Admission::Ticket Admission::Admit(std::size_t bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (requests_ > 0 && (requests_ >= max_requests_ || bytes_ + bytes > max_bytes_)) {
      throw Error(Code::kOverloaded, "The server's queue is full. Try again shortly.");
    }
    ++requests_;
    bytes_ += bytes;
  }
  return {this, [bytes](Admission* self) {
            const std::scoped_lock lock(self->mutex_);
            self->bytes_ -= bytes;
            if (--self->requests_ == 0) self->emptied_.notify_all();
          }};
}

bool Admission::Crowded() const {
  const std::scoped_lock lock(mutex_);
  return 2 * requests_ >= max_requests_ || 4 * bytes_ >= max_bytes_;
}

void Admission::WaitUntilEmpty() {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [&] { return requests_ == 0; });
}

}  // namespace oculax
