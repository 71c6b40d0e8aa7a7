// Follows PyTorch's caching allocator. It tells its profiler of every block that it hands out or takes back, through a
// function of another library, which we stand in for. That has only the rounded size, so `allocate` is wrapped too.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "checker/pools.h"
#include "layer/guarded.h"

#define REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

namespace cuwhy::layer {
namespace {

// A c10::Device is a byte for its type and one for its index.
bool is_cuda(uint16_t device) { return (device & 0xFF) == 1; }

// As in c10/core/Allocator.h.
struct DataPtr {
  std::array<void*, 4> words;
  DataPtr(const DataPtr&) = delete;  // so it is returned as PyTorch's is, in memory of the caller's
};
constexpr size_t allocate_slot = 2;  // after the two destructors

using Allocate = DataPtr (*)(void* allocator, size_t bytes);

constinit Allocate real_allocate = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local size_t wanted_bytes = 0;

void* symbol_of(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void* const found = handle ? dlsym(handle, name) : nullptr;
  dlerror();
  return found;
}

// The one that the calling library would have been given.
void* real_report(const void* caller) {
  if (void* const next = dlsym(RTLD_NEXT, REPORT_MEMORY_USAGE)) return next;
  Dl_info library = {};
  return dladdr(caller, &library) != 0 ? symbol_of(library.dli_fname, REPORT_MEMORY_USAGE) : nullptr;
}

DataPtr allocate(void* allocator, size_t bytes) {
  struct Reset {
    ~Reset() { wanted_bytes = 0; }
  } const reset;
  wanted_bytes = bytes;
  return real_allocate(allocator, bytes);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void report_memory_usage(void* block, int64_t change, size_t allocated, size_t reserved,
                         uint16_t device) asm(REPORT_MEMORY_USAGE);

void report_memory_usage(void* block, int64_t change, size_t allocated, size_t reserved, uint16_t device) {
  static const auto real = reinterpret_cast<decltype(&report_memory_usage)>(real_report(__builtin_return_address(0)));
  if (is_cuda(device) && change > 0) {
    const size_t wanted = std::exchange(wanted_bytes, 0);
    guarded(checker::announce_block, word(block), wanted != 0 ? std::min<size_t>(wanted, change) : change,
            __builtin_return_address(0));
  }
  if (is_cuda(device) && change < 0) guarded(checker::retire_block, word(block), 0, __builtin_return_address(0));
  if (real) real(block, change, allocated, reserved, device);
}

// Gives whether this PyTorch has what we rely on.
int cuwhyWatchTorchAllocator() {
  void* const current = symbol_of("libc10_cuda.so", "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  void* const allocator = current ? *static_cast<void**>(current) : nullptr;
  if (!allocator || !symbol_of("libc10.so", REPORT_MEMORY_USAGE)) return 0;
  Allocate* const slot = *static_cast<Allocate**>(allocator) + allocate_slot;
  const uint64_t page = getpagesize();
  if (*slot == allocate) return 1;
  if (mprotect(reinterpret_cast<void*>(word(slot) / page * page), page, PROT_READ | PROT_WRITE) != 0) return 0;
  real_allocate = std::exchange(*slot, allocate);
  return 1;
}
}
#pragma GCC visibility pop

}  // namespace cuwhy::layer
