#include "checker/host_heap.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <deque>
#include <mutex>
#include <span>

#include "checker/call.h"
#include "facts/stack.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

// A program that allocates in its inner loops soon pays only for its large blocks.
constexpr size_t large_block = 4096, most_small_blocks = 65536, most_stacks = 8192, always_with_stack = 65536;
constexpr size_t most_held_blocks = 4096, most_held_bytes = 64 << 20;

struct Block {
  size_t size;
  const facts::Stack *allocated, *freed = nullptr;
  bool is_freed = false;
};

struct Heap {
  std::mutex mutex;
  std::map<uintptr_t, Block> blocks;
  std::deque<uintptr_t> held;  // oldest first
  size_t held_bytes = 0;
};

struct Code {
  uintptr_t begin, end;
};
constinit std::array<Code, 64> callers = {};
constinit std::atomic<size_t> caller_count = 0, small_blocks = 0, stacks = 0;
constinit std::atomic<bool> is_watching = false;

// How many noted blocks have each hash, so that most calls of free take no lock.
constinit std::array<std::atomic<uint32_t>, 1 << 16> by_hash = {};
std::atomic<uint32_t>& count_of(uintptr_t block) { return by_hash[block * 0x9E3779B97F4A7C15 >> 48]; }

[[gnu::tls_model("initial-exec")]] thread_local bool is_busy;

// Our own bookkeeping allocates too. Where it cannot, the block goes unnoted.
template <class Work>
void with_heap(Work work) noexcept {
  if (is_busy || !is_watching.load(std::memory_order_relaxed)) return;
  const int before = errno;
  is_busy = true;
  try {
    work(forever<Heap>());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): malloc and free cannot throw
  }
  is_busy = false;
  errno = before;
}

bool is_watched(const void* caller) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  return std::ranges::any_of(std::span(callers.data(), caller_count.load()),
                             [&](const Code& code) { return code.begin <= address && address < code.end; });
}

void erase(Heap& heap, uintptr_t block) {
  const auto found = heap.blocks.find(block);
  if (found == heap.blocks.end()) return;
  if (found->second.is_freed) {
    heap.held_bytes -= found->second.size;
    heap.held.erase(std::ranges::find(heap.held, block));
  }
  heap.blocks.erase(found);
  count_of(block)--;
}

// Gives whether the block is now held.
bool hold(Heap& heap, uintptr_t block, const void* caller, void (*release)(void*)) {
  std::unique_lock lock(heap.mutex);
  const auto found = heap.blocks.find(block);
  if (found == heap.blocks.end()) return false;
  if (found->second.is_freed || found->second.size > most_held_bytes) {
    erase(heap, block);
    return false;
  }
  if (found->second.allocated) {
    lock.unlock();
    const facts::Stack* stack = facts::capture_stack(caller);  // may take the loader's lock
    lock.lock();
    found->second.freed = stack;
  }
  heap.held.push_back(block);
  found->second.is_freed = true;
  heap.held_bytes += found->second.size;
  while (heap.held.size() > most_held_blocks || heap.held_bytes > most_held_bytes) {
    const uintptr_t oldest = heap.held.front();
    erase(heap, oldest);
    release(reinterpret_cast<void*>(oldest));
  }
  return true;
}

}  // namespace

void watch_heap_calls_from(uintptr_t begin, uintptr_t end, bool is_cuda_code) noexcept {
  if (caller_count == callers.size()) return;
  callers[caller_count] = {begin, end};
  caller_count++;
  // Another thread may hold the lock at a fork.
  if (is_cuda_code && !is_watching.exchange(true))
    pthread_atfork(nullptr, nullptr, [] {
      is_watching = false;
      caller_count = callers.size();
    });
}

void note_host_block(void* block, size_t size, const void* caller) noexcept {
  if (!block || size == 0 || (size < large_block && small_blocks >= most_small_blocks)) return;
  with_heap([&](Heap& heap) {
    if (!is_watched(caller) || api_in_progress()[0] != 0) return;
    small_blocks += size < large_block;
    const bool has_stack = size >= always_with_stack || stacks++ < most_stacks;
    const Block noted = {size, has_stack ? facts::capture_stack(caller) : nullptr};
    const auto address = reinterpret_cast<uintptr_t>(block);
    const std::lock_guard lock(heap.mutex);
    erase(heap, address);
    heap.blocks.emplace(address, noted);
    count_of(address)++;
  });
}

void forget_host_block(void* block) noexcept {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (count_of(address) == 0) return;
  with_heap([&](Heap& heap) {
    const std::lock_guard lock(heap.mutex);
    erase(heap, address);
  });
}

void free_host_block(void* block, const void* caller, void (*release)(void*)) noexcept {
  const auto address = reinterpret_cast<uintptr_t>(block);
  bool is_held = false;
  if (count_of(address) != 0) with_heap([&](Heap& heap) { is_held = hold(heap, address, caller, release); });
  if (!is_held) release(block);
}

std::optional<facts::Array> host_block_at(uint64_t address, bool with_calls) {
  std::optional<facts::Array> array;
  with_heap([&](Heap& heap) {
    const std::lock_guard lock(heap.mutex);
    const auto after = heap.blocks.upper_bound(address);
    if (after == heap.blocks.begin()) return;
    const auto& [start, block] = *std::prev(after);
    if (address - start >= block.size) return;
    const auto call = [&](const char* api, const facts::Stack* stack) {
      return facts::Call{api, stack && with_calls ? *stack : facts::Stack()};
    };
    array = {.memory = facts::Memory::host_heap, .address = start, .size = block.size};
    array->allocation = call("malloc or new", block.allocated);
    if (block.is_freed) array->free = call("free or delete", block.freed);
  });
  return array;
}

}  // namespace cuwhy::checker
