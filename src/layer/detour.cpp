#include "layer/detour.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace cuwhy::layer {

constinit thread_local void* detoured_function [[gnu::tls_model("initial-exec")]] = nullptr;

namespace {

constexpr size_t longest_near_jump = 12, bytes_a_stub = 128;

// As near as can be, and within the 2 GiB that a near jump reaches.
void* map_near(uintptr_t low, uintptr_t high, size_t size) {
  constexpr uintptr_t reach = 0x7000'0000, stride = 1 << 20;
  for (uintptr_t distance = stride; distance + (high - low) < reach; distance += stride) {
    for (const uintptr_t place : {low - distance, high + distance + (64 << 20)}) {
      if (place > high + reach || place < stride) continue;
      void* mapped =
          mmap(reinterpret_cast<void*>(place), size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      const auto start = reinterpret_cast<uintptr_t>(mapped);
      if (mapped == MAP_FAILED) return nullptr;
      if (start + reach > high && start < low + reach) return mapped;
      munmap(mapped, size);
    }
  }
  return nullptr;
}

void write_code(uintptr_t address, const Code& code) {
  char* start = reinterpret_cast<char*>(address);
  __builtin___clear_cache(start, std::ranges::copy(code, start).out);
}

}  // namespace

Detours::Detours(uintptr_t low, uintptr_t high, size_t count) : room_(count * bytes_a_stub) {
  const uintptr_t page = getpagesize();
  low_ = low / page * page;
  high_ = (high + longest_near_jump + page - 1) / page * page;
  stubs_ = map_near(low_, high_, room_);
  if (stubs_ && mprotect(reinterpret_cast<void*>(low_), high_ - low_, PROT_READ | PROT_WRITE | PROT_EXEC) == 0)
    next_ = reinterpret_cast<uintptr_t>(stubs_);
}

Detours::~Detours() {
  if (!is_ready()) return;
  mprotect(stubs_, room_, PROT_READ | PROT_EXEC);
  mprotect(reinterpret_cast<void*>(low_), high_ - low_, PROT_READ | PROT_EXEC);
}

void Detours::install(uintptr_t function, const Code& stub) {
  write_code(next_, stub);
  write_code(function, near_jump(function, next_));
  next_ += stub.size();
}

void Detours::replace(uintptr_t function, const void* replacement) {
  Code stub;
  append_jump(stub, reinterpret_cast<uintptr_t>(replacement));
  install(function, stub);
}

bool Detours::intercept(uintptr_t function, const void* handler) {
  const auto entry = [&](uintptr_t original) {
    Code code;
    append_thread_store(
        code, reinterpret_cast<char*>(&detoured_function) - static_cast<char*>(__builtin_thread_pointer()), original);
    append_jump(code, reinterpret_cast<uintptr_t>(handler));
    return code;
  };
  // The stub goes on with the instructions that the jump to it overwrites.
  Code stub = entry(next_ + entry(0).size());
  uintptr_t rest = function;
  for (const uintptr_t end = function + near_jump(function, next_).size(); rest < end;) {
    const size_t length = append_moved(stub, rest);
    if (length == 0) return false;
    rest += length;
  }
  append_jump(stub, rest);
  install(function, stub);
  return true;
}

}  // namespace cuwhy::layer
