// The functions that a GPU's driver gives to kernels: printf, assert, malloc and free.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "cpu/instructions/caller.h"

namespace cuwhy::cpu {
namespace {

// Reads the buffer in which the compiler packs printf's arguments.
class Formatter {
 public:
  Formatter(const Caller& caller, u64 arguments) : caller_(caller), next_(arguments) {}

  std::string format(std::string_view pattern) {
    for (size_t percent = 0; (percent = pattern.find('%')) != std::string_view::npos;) {
      const size_t end = pattern.find_first_not_of("-+ #0123456789.*hlLzjt", percent + 1);
      if (end == std::string_view::npos) break;
      out_ += pattern.substr(0, percent);
      convert(pattern.substr(percent, end - percent), pattern[end]);
      pattern.remove_prefix(end + 1);
    }
    return out_ += pattern;
  }

  u32 used() const { return used_; }

 private:
  template <class T>
  T take() {
    next_ = round_up(next_, sizeof(T)) + sizeof(T);
    ++used_;
    return caller_.read<T>(next_ - sizeof(T));
  }

  template <class T>
  void append(const std::string& specifier, T value) {
    char* text = nullptr;
    const int length = asprintf(&text, specifier.c_str(), value);
    if (length < 0) return;
    out_.append(text, length);
    std::free(text);
  }

  void convert(std::string_view options, char conversion) {
    std::string specifier;
    for (const char option : options) {
      if (option == '*') specifier += std::to_string(take<s32>());
      if (std::string_view("*lLzjt").find(option) == std::string_view::npos) specifier += option;
    }
    const auto is_one_of = [&](std::string_view set) { return set.find(conversion) != std::string_view::npos; };
    const bool is_long = options.find_first_of("lzjt") != std::string_view::npos;
    if (is_long && is_one_of("diouxX")) return append(specifier + "ll" + conversion, take<s64>());
    if (is_one_of("diouxXc")) return append(specifier + conversion, take<s32>());
    if (is_one_of("eEfFgGaA")) return append(specifier + conversion, take<double>());
    if (conversion == 'p') return append(specifier + conversion, take<void*>());
    if (conversion == 's') {
      const u64 address = take<u64>();
      return append(specifier + conversion, address == 0 ? "(null)" : caller_.text_at(address).c_str());
    }
    if (conversion != '%') out_ += options;
    out_ += conversion;
  }

  const Caller& caller_;
  u64 next_;
  u32 used_ = 0;
  std::string out_;
};

u64 print(const Caller& caller) {
  if (caller.argument(0) == 0) return ~u64{0};
  Formatter formatter(caller, caller.argument(1));
  const std::string text = formatter.format(caller.text_at(caller.argument(0)));
  Services& services = caller.warp.grid->services;
  const std::lock_guard lock(services.mutex);
  services.output += text;
  // A GPU would begin to lose the oldest lines here.
  if (services.output.size() > services.output_limit) std::fputs(std::exchange(services.output, {}).c_str(), stdout);
  return formatter.used();
}

u64 fail_assertion(const Caller& caller) {
  const Warp& warp = caller.warp;
  const auto& block = warp.block->index;
  const std::string message =
      fmt::format("{}:{}: {}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n",
                  caller.text_at(caller.argument(1)), static_cast<u32>(caller.argument(2)),
                  caller.text_at(caller.argument(3)), block[0], block[1], block[2], warp.thread[0][caller.lane],
                  warp.thread[1][caller.lane], warp.thread[2][caller.lane], caller.text_at(caller.argument(0)));
  const std::lock_guard lock(warp.grid->services.mutex);
  warp.grid->services.errors += message;
  return 0;
}

u64 allocate(const Caller& caller) {
  return allocate_on_heap(*caller.warp.grid, caller.argument(0),
                          caller.site.arguments.size() > 1 ? caller.argument(1) : 0);
}

u64 release(const Caller& caller) {
  if (!release_on_heap(*caller.warp.grid, caller.argument(0))) throw Fault{CUDA_ERROR_LAUNCH_FAILED};
  return 0;
}

// A conditional node's handle is the address of its value.
u64 set_conditional(const Caller& caller) {
  locate(caller.warp, caller.lane, Space::global, caller.argument(0), 4, writable).set<u32>(caller.argument(1));
  return 0;
}

const Op* call_assert(const Op* op, Warp& warp) {
  call_per_lane<fail_assertion>(op, warp);
  throw Fault{CUDA_ERROR_ASSERT};
}

constexpr auto system_calls = std::to_array<SystemCall>({
    {"vprintf", 2, call_per_lane<print>},
    {"__assertfail", 5, call_assert},
    {"malloc", 1, call_per_lane<allocate>},
    {"__nv_aligned_device_malloc", 2, call_per_lane<allocate>},
    {"free", 1, call_per_lane<release>},
    {"cudaGraphSetConditional", 2, call_per_lane<set_conditional>},
});

}  // namespace

u64 allocate_on_heap(Grid& grid, u64 size, u64 alignment) {
  Services& services = grid.services;
  const std::lock_guard lock(services.mutex);
  if (!services.heap) {
    services.heap_address = grid.memory.allocate(AddressSpace::Area::device, services.heap_size);
    services.heap.emplace(services.heap_address, services.heap_size);
  }
  if (size > services.heap_size || alignment > services.heap_size) return 0;
  return services.heap->allocate(round_up(std::max<u64>(size, 1), 16), std::max<u64>(16, alignment)).value_or(0);
}

bool release_on_heap(Grid& grid, u64 address) {
  Services& services = grid.services;
  const std::lock_guard lock(services.mutex);
  return address == 0 || (services.heap && services.heap->release(address) != 0);
}

Handler system_call(std::string_view name, const CallSite& site) {
  const SystemCall* found = std::ranges::find(system_calls, name, &SystemCall::name);
  if (found == system_calls.end()) found = device_runtime_call(name);
  return found != nullptr && found->arguments == site.arguments.size() ? found->handler : nullptr;
}

}  // namespace cuwhy::cpu
