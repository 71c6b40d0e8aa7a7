// The host's allocator, passed through, so that a copy can be held against the real size of its buffer.
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sys/auxv.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "checker/host_heap.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* block);

namespace cuwhy::layer {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local bool is_resolving;

// They are found together: dlerror calls realloc, and a dlsym from there would free the error that it is wording.
constexpr std::array names = {"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free"};
enum Function { real_malloc, real_calloc, real_realloc, real_aligned_alloc, real_posix_memalign, real_free };
constinit std::array<std::atomic<void*>, names.size()> found = {};

// Null inside dlsym, which before glibc 2.34 calls calloc and copes with a failure.
template <auto own>
decltype(own) next(Function function) {
  if (!found[function].load(std::memory_order_relaxed) && !is_resolving) {
    is_resolving = true;
    for (size_t index = 0; index < names.size(); index++) found[index] = dlsym(RTLD_NEXT, names[index]);
    is_resolving = false;
  }
  return reinterpret_cast<decltype(own)>(found[function].load(std::memory_order_relaxed));
}

// LeakSanitizer excuses the loader's blocks by the caller of malloc, which is now this file.
void excuse_if_loaders(const void* block, const void* caller) {
  if (!__lsan_ignore_object || !block) return;
  const auto address = reinterpret_cast<uintptr_t>(caller);
  if (address > getauxval(AT_BASE) && address < reinterpret_cast<uintptr_t>(&_r_debug)) __lsan_ignore_object(block);
}

template <auto own>
void* allocate(Function function, size_t size, const void* caller, auto... args) {
  const auto real = next<own>(function);
  void* block = real ? real(args...) : nullptr;
  excuse_if_loaders(block, caller);
  checker::note_host_block(block, size, caller);
  return block;
}

}  // namespace
}  // namespace cuwhy::layer

using cuwhy::layer::allocate;
using cuwhy::layer::next;
using enum cuwhy::layer::Function;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t size) noexcept { return allocate<malloc>(real_malloc, size, __builtin_return_address(0), size); }

void* calloc(size_t count, size_t size) noexcept {
  return allocate<calloc>(real_calloc, count * size, __builtin_return_address(0), count, size);
}

void* realloc(void* block, size_t size) noexcept {
  cuwhy::checker::forget_host_block(block);
  return allocate<realloc>(real_realloc, size, __builtin_return_address(0), block, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate<aligned_alloc>(real_aligned_alloc, size, __builtin_return_address(0), alignment, size);
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  const int status = next<posix_memalign>(real_posix_memalign)(block, alignment, size);
  if (status == 0) cuwhy::checker::note_host_block(*block, size, __builtin_return_address(0));
  return status;
}

void free(void* block) noexcept {
  if (const auto real = next<free>(real_free); real && block)
    cuwhy::checker::free_host_block(block, __builtin_return_address(0), real);
}
}
#pragma GCC visibility pop
