#include "checker/shadow_memory.h"

#include <algorithm>

#include "checker/allocations.h"
#include "facts/environment.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

// A context alone takes more than this.
constexpr uint64_t always_allowed = 256 << 20;
// There the program's memory costs nothing until it is touched, but shadows are cleared whole.
constexpr uint64_t most_on_cpu_device = uint64_t{2} << 30;
constexpr size_t most_unused = 4096;

struct Shadows {
  std::mutex mutex;
  std::vector<ShadowBuffer> unused;
  std::atomic<uint64_t> bytes = 0;
};

void set_aside(const ShadowBuffer* buffer) {
  Shadows& shadows = forever<Shadows>();
  const std::lock_guard lock(shadows.mutex);
  shadows.unused.push_back(*buffer);
  delete buffer;
}

bool has_many_unused() {
  Shadows& shadows = forever<Shadows>();
  const std::lock_guard lock(shadows.mutex);
  return shadows.unused.size() >= most_unused;
}

uint64_t budget() {
  uint64_t held = 0;
  for (const AllocationRef& allocation : allocations().all()) held += allocation->is_live() ? allocation->size : 0;
  return std::clamp(2 * held, always_allowed, getenv(facts::imitated_gpu_variable) ? most_on_cpu_device : ~uint64_t{0});
}

}  // namespace

uint64_t shadow_room(uint64_t wanted) {
  const std::atomic<uint64_t>& taken = forever<Shadows>().bytes;
  if (taken + wanted > always_allowed || has_many_unused()) free_unused_shadows();
  if (taken + wanted <= always_allowed) return wanted;
  size_t free = 0, total = 0;
  DRIVER(cuMemGetInfo_v2)(&free, &total);
  const uint64_t most = budget();
  return std::min({wanted, most - std::min<uint64_t>(most, taken), free / 2});
}

ShadowRef allocate_shadow(const Context& context, uint64_t bytes) {
  CUdeviceptr address = 0;
  if (shadow_room(bytes) < bytes || DRIVER(cuMemAlloc_v2)(&address, bytes) != CUDA_SUCCESS) return nullptr;
  forever<Shadows>().bytes += bytes;
  return {new ShadowBuffer{context.id, address, bytes}, set_aside};
}

bool holds_shadows() { return forever<Shadows>().bytes != 0; }

bool free_unused_shadows() {
  if (any_capture()) return false;
  Shadows& shadows = forever<Shadows>();
  std::unique_lock lock(shadows.mutex);
  const std::vector<ShadowBuffer> unused = std::exchange(shadows.unused, {});
  lock.unlock();
  for (const auto& context : all_contexts()) {
    if (std::ranges::find(unused, context->id, &ShadowBuffer::context_id) == unused.end()) continue;
    const OwnWork work(context->handle);
    DRIVER(cuCtxSynchronize)();
    for (const ShadowBuffer& buffer : unused)
      if (buffer.context_id == context->id) DRIVER(cuMemFree_v2)(buffer.address);
  }
  for (const ShadowBuffer& buffer : unused) shadows.bytes -= buffer.size;
  return !unused.empty();
}

}  // namespace cuwhy::checker
