#include "core/machine.h"

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace oculax {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// Whole cores, rounded down since a throttled thread stalls its team; `limit` without a quota.
int QuotaCores(const std::filesystem::path& group, int limit) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {  // cgroup v2, then v1
    std::ifstream(group / "cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return limit;
  return static_cast<int>(std::clamp<long>(quota / period, 1, limit));
}

}  // namespace

int UsableCores(const std::filesystem::path& cgroup_root) {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  cores = QuotaCores(cgroup_root, cores);
  // Outside a container, as under systemd or Slurm, the quota is set further down the tree.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path group = cgroup_root;
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      cores = QuotaCores(group /= part, cores);
    }
  }
  return cores;
}

void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& work) {
  thread_local bool inside = false;
  static const auto cores = static_cast<std::size_t>(UsableCores());
  std::atomic<std::size_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto drain = [&] {
    const bool was_inside = std::exchange(inside, inside || count > 1);
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
    inside = was_inside;
  };
  {
    std::vector<std::jthread> helpers;
    while (!inside && helpers.size() + 1 < std::min(cores, count)) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

void RetainFreedMemory(int bytes) {
  // NOLINTBEGIN(concurrency-mt-unsafe): called before any thread starts.
  mallopt(M_MMAP_THRESHOLD, bytes);
  mallopt(M_TRIM_THRESHOLD, bytes);
  mallopt(M_ARENA_MAX, 1);  // Otherwise every thread retains its own share.
  // NOLINTEND(concurrency-mt-unsafe)
  // The heap keeps this block once it is freed. In huge pages, first touches and the TLB cost less.
  const std::size_t size = static_cast<std::size_t>(bytes) / 4 * 3;
  void* const block = std::aligned_alloc(kHugePage, size / kHugePage * kHugePage);
  if (block != nullptr) madvise(block, size, MADV_HUGEPAGE);
  std::free(block);
}

}  // namespace oculax
