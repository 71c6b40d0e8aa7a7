// Unwinding takes tens of microseconds, and a launch takes five. So a stack is unwound once, noting where each return
// address lay; a later call at the same depth only checks that those words are unchanged.
#include "facts/stack.h"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <climits>
#include <map>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>

#include "support/forever.h"

namespace cuwhy::facts {
namespace {

constexpr size_t deepest = 48;
constexpr size_t most_shortcuts = 16384, most_shortcuts_at_a_depth = 256;

struct Trace {
  std::vector<uintptr_t> return_addresses;
  std::vector<const uintptr_t*> slots;
  const uintptr_t* frame_record = nullptr;  // of the outermost frame so far

  // Innermost first: a slot is only read once the frames below it have proved the same.
  [[gnu::no_sanitize_address]] bool still_on_stack() const {
    for (size_t frame = 0; frame < slots.size(); frame++)
      if (*slots[frame] != return_addresses[frame]) return false;
    return true;
  }
};

struct Shortcut {
  Trace trace;
  const void* cut;
  const Stack* stack;
};

struct Store {
  std::mutex mutex;
  std::map<std::vector<uintptr_t>, Stack> stacks;
  std::unordered_multimap<const void*, Shortcut> shortcuts;  // by stack pointer
};

// Where the return address into this frame lies. On AArch64 that is in the callee's frame record.
const uintptr_t* slot_of(_Unwind_Context* frame, [[maybe_unused]] Trace& trace) {
  const auto* top = reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(frame));
#ifdef __aarch64__
  const uintptr_t* record = std::exchange(trace.frame_record, reinterpret_cast<uintptr_t*>(_Unwind_GetGR(frame, 29)));
  if (!trace.slots.empty() && record > trace.slots.back() && record + 1 < top) return record + 1;
#endif
  return top - 1;
}

Trace unwind() {
  Trace trace;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        Trace& trace = *static_cast<Trace*>(data);
        if (_Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        trace.return_addresses.push_back(_Unwind_GetIP(context));
        trace.slots.push_back(slot_of(context, trace));
        return trace.slots.size() < deepest ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &trace);
  return trace;
}

std::string path_of(const dl_phdr_info& object) {
  char path[PATH_MAX];
  const char* name = object.dlpi_name[0] != 0 ? object.dlpi_name : "/proc/self/exe";
  return realpath(name, path) ? path : name;
}

}  // namespace

Stack place_in_binaries(const std::vector<uintptr_t>& return_addresses) {
  Stack stack;
  for (const uintptr_t address : return_addresses) stack.push_back({.address = address - 1});
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        std::string path;
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          for (Frame& frame : *static_cast<Stack*>(data)) {
            const uint64_t in_file = frame.address - object->dlpi_addr;
            if (!frame.binary.empty() || in_file - segment.p_vaddr >= segment.p_memsz) continue;
            if (path.empty()) path = path_of(*object);
            frame = {path, in_file};
          }
        }
        return 0;
      },
      &stack);
  return stack;
}

[[gnu::noinline]] const Stack* capture_stack(const void* return_address) {
  Store& store = forever<Store>();
  const void* depth = __builtin_frame_address(0);
  {
    const std::lock_guard lock(store.mutex);
    for (auto [at, end] = store.shortcuts.equal_range(depth); at != end; ++at)
      if (at->second.cut == return_address && at->second.trace.still_on_stack()) return at->second.stack;
  }

  Trace trace = unwind();
  const auto ours =
      std::ranges::find_if(trace.slots, [&](const void* slot) { return slot > depth; }) - trace.slots.begin();
  trace.slots.erase(trace.slots.begin(), trace.slots.begin() + ours);
  trace.return_addresses.erase(trace.return_addresses.begin(), trace.return_addresses.begin() + ours);
  const auto cut = std::ranges::find(trace.return_addresses, reinterpret_cast<uintptr_t>(return_address));
  const std::vector addresses(cut == trace.return_addresses.end() ? trace.return_addresses.begin() : cut,
                              trace.return_addresses.end());
  Stack placed = place_in_binaries(addresses);  // takes the loader's lock, so not under ours

  const std::lock_guard lock(store.mutex);
  const Stack* stack = &store.stacks.try_emplace(addresses, std::move(placed)).first->second;
  if (store.shortcuts.size() >= most_shortcuts) store.shortcuts.clear();
  if (store.shortcuts.count(depth) >= most_shortcuts_at_a_depth) store.shortcuts.erase(depth);
  // A frame may keep its return address elsewhere, or signed.
  if (!trace.slots.empty() && trace.still_on_stack())
    store.shortcuts.emplace(depth, Shortcut{std::move(trace), return_address, stack});
  return stack;
}

}  // namespace cuwhy::facts
