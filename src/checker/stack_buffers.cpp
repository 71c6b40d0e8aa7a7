#include "checker/stack_buffers.h"

#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "facts/stack.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr size_t most_buffers = 1024, most_frames = 256;

struct Passed {
  std::mutex mutex;
  std::set<std::tuple<const facts::Stack*, uint64_t, uint64_t>> buffers;
};

// Innermost first. A frame reaches from its own bottom to that of the next.
struct Frames {
  std::vector<uintptr_t> return_addresses, bottoms;
};

Frames unwind() {
  Frames frames;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        Frames& frames = *static_cast<Frames*>(data);
        frames.return_addresses.push_back(_Unwind_GetIP(context));
        frames.bottoms.push_back(_Unwind_GetCFA(context));
        return frames.bottoms.size() < most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  return frames;
}

std::optional<StackBuffer> place_among_frames(const facts::Frame& caller, uint64_t address, uint64_t bytes) {
  const Frames frames = unwind();
  const facts::Stack stack = facts::place_in_binaries(frames.return_addresses);
  const size_t first = std::ranges::find(stack, caller) - stack.begin();
  // A coroutine's frames lie elsewhere.
  if (first == stack.size() || !std::ranges::all_of(frames.bottoms, is_on_own_stack)) return std::nullopt;
  if (address < frames.bottoms[first]) return StackBuffer{.has_returned = true};
  for (size_t frame = first; frame + 1 < stack.size(); frame++) {
    const uint64_t top = frames.bottoms[frame + 1];
    if (address < top)
      return StackBuffer{
          false, {stack[frame], static_cast<int64_t>(address - top), bytes, bytes > top - address}, top - address};
  }
  return std::nullopt;
}

}  // namespace

bool is_on_own_stack(uint64_t address) {
  [[gnu::tls_model("initial-exec")]] static thread_local struct {
    void* lowest;
    size_t size;
    bool was_asked;
  } stack;
  pthread_attr_t attributes;
  if (!std::exchange(stack.was_asked, true) && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
    pthread_attr_destroy(&attributes);
  }
  // With no limit on its size, the main thread's stack is said to reach down to the heap.
  constexpr uint64_t deepest_dead_frame = 8 << 20;
  return address - reinterpret_cast<uint64_t>(stack.lowest) < stack.size &&
         address + deepest_dead_frame > reinterpret_cast<uint64_t>(__builtin_frame_address(0));
}

std::optional<StackBuffer> find_stack_buffer(const Call& call, uint64_t address, uint64_t bytes) {
  if (!call.stack || call.stack->empty()) return std::nullopt;
  Passed& passed = forever<Passed>();
  std::unique_lock lock(passed.mutex);
  if (passed.buffers.size() == most_buffers || passed.buffers.contains({call.stack, address, bytes}))
    return std::nullopt;
  lock.unlock();
  std::optional<StackBuffer> found = place_among_frames(call.stack->front(), address, bytes);
  lock.lock();
  if (passed.buffers.size() < most_buffers && !(found && (found->has_returned || found->place.leaves_frame)))
    passed.buffers.insert({call.stack, address, bytes});
  return found;
}

}  // namespace cuwhy::checker
