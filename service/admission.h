#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

namespace oculax {

// Bounds the requests in progress, by number and by the memory that they will take. Thread-safe.
class Admission {
 public:
  // Holds a request's share until it is destroyed.
  using Ticket = std::shared_ptr<void>;

  Admission(std::size_t max_requests, std::size_t max_bytes)
      : max_requests_(max_requests), max_bytes_(max_bytes) {}

  // Throws kOverloaded at once if there is no room. A lone request always fits.
  Ticket Admit(std::size_t bytes);

  // Whether a caller who can wait should hold its next request back.
  bool Crowded() const;

  void WaitUntilEmpty();

 private:
  const std::size_t max_requests_;
  const std::size_t max_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::size_t requests_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace oculax
