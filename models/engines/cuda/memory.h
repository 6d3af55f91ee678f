#pragma once

#include <cstddef>
#include <span>

#include "models/engines/cuda/stream.h"
#include "models/engines/out_of_memory.h"

namespace oculax::cuda {

template <typename T>
class DeviceArray {
 public:
  DeviceArray() = default;

  // Zeroed, in the stream's order.
  DeviceArray(std::size_t size, const Stream& stream) {
    if (size == 0) return;
    void* memory = nullptr;
    Check(cudaMalloc(&memory, size * sizeof(T)), "allocating device memory");
    memory_.reset(memory);
    Check(cudaMemsetAsync(memory, 0, size * sizeof(T), stream.get()), "clearing device memory");
  }

  // Ready for every stream on return.
  DeviceArray(std::span<const T> values, const Stream& stream)
      : DeviceArray(values.size(), stream) {
    if (!values.empty()) Upload(values, stream);
    stream.Wait();
  }

  // Null if it is empty.
  T* data() const { return static_cast<T*>(memory_.get()); }

  // Pinned `values` are in use until the stream is next waited for.
  void Upload(std::span<const T> values, const Stream& stream, std::size_t first = 0) const {
    Check(cudaMemcpyAsync(data() + first, values.data(), values.size_bytes(),
                          cudaMemcpyHostToDevice, stream.get()),
          "uploading");
  }
  void Download(std::span<T> values, const Stream& stream) const {
    Check(cudaMemcpyAsync(values.data(), data(), values.size_bytes(), cudaMemcpyDeviceToHost,
                          stream.get()),
          "downloading");
  }

 private:
  Owned<void*, cudaFree> memory_;
};

// Host memory that the device copies from and to beside its kernels.
template <typename T>
class PinnedArray {
 public:
  PinnedArray() = default;
  explicit PinnedArray(std::size_t size) : size_(size) {
    void* memory = nullptr;
    Check(cudaMallocHost(&memory, size * sizeof(T)), "allocating pinned memory");
    memory_.reset(memory);
  }

  std::span<T> values() const { return {static_cast<T*>(memory_.get()), size_}; }

 private:
  Owned<void*, cudaFreeHost> memory_;
  std::size_t size_ = 0;
};

// A device array with a pinned twin on the host.
template <typename T>
class StagedArray {
 public:
  StagedArray() = default;
  StagedArray(std::size_t size, const Stream& stream) : device_(size, stream), host_(size) {}

  std::span<T> host() const { return host_.values(); }
  T* device() const { return device_.data(); }

  // From other pinned memory, or from the twin, to the values from `first`.
  void Upload(std::span<const T> pinned, std::size_t first, const Stream& stream) const {
    device_.Upload(pinned, stream, first);
  }
  // The first `count` values.
  void Upload(std::size_t count, const Stream& stream) const {
    device_.Upload(host().first(count), stream);
  }
  void Download(std::size_t count, const Stream& stream) const {
    device_.Download(host().first(count), stream);
  }

 private:
  DeviceArray<T> device_;
  PinnedArray<T> host_;
};

}  // namespace oculax::cuda
