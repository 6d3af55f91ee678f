#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>

namespace oculax {

// The cores that this process may keep busy: its affinity, capped by its cgroup's CPU quota.
int UsableCores(const std::filesystem::path& cgroup_root = "/sys/fs/cgroup");

// Calls `work(0)` to `work(count - 1)` on the usable cores, and rethrows the first exception.
// Nested calls run on the calling thread.
void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& work);

// Makes malloc keep up to `bytes` of freed memory. Activations are megabytes each, and faulting
// their pages in again for every layer costs as much as the arithmetic. Process-wide, so only a
// command should call it, before it starts threads. It slows work that makes many small objects.
void RetainFreedMemory(int bytes);

}  // namespace oculax
