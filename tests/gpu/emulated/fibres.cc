// A block's threads are fibres, which take turns from one barrier or warp-wide instruction to the
// next. Blocks run in a scrambled order, and warps in either, so that reliance on an order shows.

#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "models/engines/cuda/instructions.cuh"
#include "tests/gpu/emulated/device.h"

dim3 threadIdx, blockIdx, blockDim;

// swapcontext() makes a system call, and a photo takes forty million turns.
extern "C" [[gnu::visibility("hidden")]] void SwitchStacks(void** from, void* to);
asm(R"(.text
SwitchStacks:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret)");

namespace oculax::emulated {
namespace {

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kWarp = 32;
constexpr std::size_t kSharedBytes = 48 << 10;  // Without opting in to more.
constexpr std::size_t kStackWords = 4096 + 24;  // Not a power of two, for the cache.
constexpr std::size_t kSavedRegisters = 6;

enum class State : std::uint8_t { kReady, kAtProduct, kAtShuffle, kAtBarrier, kDone };

struct Fibre {
  void* stack = nullptr;
  State state = State::kDone;
  bool awaited = false;
  float* sums = nullptr;
};

Fibre fibres[kMostThreads];
alignas(16) void* stacks[kMostThreads][kStackWords];
alignas(16) unsigned char shared[kSharedBytes];
void* scheduler;
const std::function<void()>* kernel;
bool open_vote, closed_vote;
// The warp's operands in pairs of fp16, as the PTX manual lays out m16n8k16.
alignas(16) unsigned rows[16][8], columns[8][8];
unsigned offered[kWarp], exchanged[kWarp];

[[noreturn]] void Fail(const char* why) {
  std::fprintf(stderr, "Block (%u, %u, %u): %s\n", blockIdx.x, blockIdx.y, blockIdx.z, why);
  std::abort();
}

void Yield(State state) {
  fibres[threadIdx.x].state = state;
  SwitchStacks(&fibres[threadIdx.x].stack, scheduler);
}

void RunThreads() {
  for (;; Yield(State::kDone)) {
    fibres[threadIdx.x].awaited = false;
    (*kernel)();
    if (!fibres[threadIdx.x].awaited) Fail("a thread never called AwaitInputs().");
  }
}

[[gnu::no_sanitize("address", "undefined")]] void Widen(const unsigned (&pairs)[8], float* values) {
  const auto* const halves = reinterpret_cast<const __m128i*>(pairs);
  _mm256_storeu_ps(values, _mm256_cvtph_ps(halves[0]));
  _mm256_storeu_ps(values + 8, _mm256_cvtph_ps(halves[1]));
}

[[gnu::no_sanitize("address", "undefined")]] void MultiplyForWarp(Fibre* warp) {
  float left[16][16];
  float right[8][16];
  for (int m = 0; m < 16; ++m) Widen(rows[m], left[m]);
  for (int n = 0; n < 8; ++n) Widen(columns[n], right[n]);
  float sums[16][8] = {};
  for (int k = 0; k < 16; ++k) {
    float across[8];
    for (int n = 0; n < 8; ++n) across[n] = right[n][k];
    for (int m = 0; m < 16; ++m) {
      for (int n = 0; n < 8; ++n) sums[m][n] += left[m][k] * across[n];
    }
  }
  for (unsigned lane = 0; lane < kWarp; ++lane) {
    for (int i = 0; i < 4; ++i)
      warp[lane].sums[i] += sums[(lane / 4) + (i / 2 * 8)][(lane % 4 * 2) + (i % 2)];
    warp[lane].state = State::kReady;
  }
}

void ShuffleForWarp(Fibre* warp) {
  std::ranges::copy(offered, exchanged);
  for (unsigned lane = 0; lane < kWarp; ++lane) warp[lane].state = State::kReady;
}

// Until each of its threads is done or at a barrier.
void RunWarp(unsigned first) {
  for (;;) {
    unsigned multiplying = 0;
    unsigned shuffling = 0;
    for (threadIdx.x = first; threadIdx.x < first + kWarp; ++threadIdx.x) {
      const Fibre& fibre = fibres[threadIdx.x];
      if (fibre.state == State::kReady) SwitchStacks(&scheduler, fibre.stack);
      multiplying += static_cast<unsigned>(fibre.state == State::kAtProduct);
      shuffling += static_cast<unsigned>(fibre.state == State::kAtShuffle);
    }
    if (multiplying + shuffling == 0) return;
    if (std::max(multiplying, shuffling) != kWarp)
      Fail("only part of a warp reached mma.sync or a shuffle.");
    (shuffling > 0 ? ShuffleForWarp : MultiplyForWarp)(&fibres[first]);
  }
}

void RunBlock(bool backwards) {
  for (std::ptrdiff_t waiting = blockDim.x; waiting > 0;) {
    if (waiting != blockDim.x) Fail("only part of a block reached __syncthreads().");
    for (unsigned i = 0; i < blockDim.x; ++i) fibres[i].state = State::kReady;
    closed_vote = std::exchange(open_vote, false);
    for (unsigned i = 0; i < blockDim.x; i += kWarp)
      RunWarp(backwards ? blockDim.x - kWarp - i : i);
    waiting = std::ranges::count(fibres, fibres + blockDim.x, State::kAtBarrier, &Fibre::state);
  }
}

void RunGrid(const cudaLaunchConfig_t& launch, const std::function<void()>& thread) {
  kernel = &thread;
  blockDim = launch.blockDim;
  for (unsigned i = 0; i < blockDim.x; ++i) {
    if (fibres[i].stack != nullptr) continue;
    void** const return_address = &stacks[i][kStackWords - 2];
    *return_address = reinterpret_cast<void*>(RunThreads);
    fibres[i].stack = static_cast<void*>(return_address - kSavedRegisters);
  }
  ASAN_POISON_MEMORY_REGION(shared, kSharedBytes);
  ASAN_UNPOISON_MEMORY_REGION(shared, launch.dynamicSmemBytes);
  const auto [x, y, z] = launch.gridDim;
  constexpr std::uint64_t kPrime = 2147483659;
  for (std::uint64_t i = 0, count = std::uint64_t{x} * y * z; i < count; ++i) {
    const std::uint64_t block = i * kPrime % count;
    blockIdx = dim3(block % x, block / x % y, block / x / y);
    std::memset(shared, 0xFF, launch.dynamicSmemBytes);
    RunBlock(i % 2 == 1);
  }
}

}  // namespace

void* SharedMemory() { return shared; }

cudaError_t Launch(const cudaLaunchConfig_t& launch, std::function<void()> thread) {
  const auto within = [](unsigned count, unsigned most) { return count >= 1 && count <= most; };
  const dim3 grid = launch.gridDim;
  const dim3 block = launch.blockDim;
  if (!within(grid.x, 0x7FFFFFFF) || !within(grid.y, 65535) || !within(grid.z, 65535) ||
      !within(block.x, kMostThreads) || block.x % kWarp != 0 || block.y * block.z != 1 ||
      launch.dynamicSmemBytes > kSharedBytes) {
    return cudaErrorInvalidValue;
  }
  return EnqueueKernel(launch.stream,
                       [launch, thread = std::move(thread)] { RunGrid(launch, thread); });
}

}  // namespace oculax::emulated

using namespace oculax::emulated;

bool __syncthreads_or(bool vote) {
  open_vote |= vote;
  Yield(State::kAtBarrier);
  return closed_vote;
}

unsigned __shfl_sync(unsigned /*whole warp*/, unsigned value, int lane) {
  offered[threadIdx.x % kWarp] = value;
  Yield(State::kAtShuffle);
  return exchanged[lane];
}

void oculax::cuda::AwaitInputs() { fibres[threadIdx.x].awaited = true; }

void oculax::cuda::MultiplyAdd(float (&sums)[4], const unsigned* top, const unsigned* bottom,
                               const unsigned* b) {
  const unsigned group = threadIdx.x % kWarp / 4;
  for (unsigned word = 0; word < 2; ++word) {
    const unsigned pair = (4 * word) + (threadIdx.x % 4);
    rows[group][pair] = top[word];
    rows[group + 8][pair] = bottom[word];
    columns[group][pair] = b[word];
  }
  fibres[threadIdx.x].sums = sums;
  Yield(State::kAtProduct);
}
