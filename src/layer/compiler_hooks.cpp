// The libraries are patched, since Python's bindings fetch their functions with dlsym.
#include "layer/compiler_hooks.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <vector>

#include "facts/foreign.h"
#include "facts/stack.h"
#include "layer/detour.h"
#include "layer/guarded.h"

namespace cuwhy::layer {
namespace {

bool gives_lines(std::string_view option) {
  return option == "-lineinfo" || option == "--generate-line-info" || option == "-G" || option == "--device-debug" ||
         option == "-g";
}

// What NVIDIA's libraries and PyTorch compile for themselves stays as it is.
bool is_for_user(const void* return_address) {
  const std::string caller = facts::place_in_binaries({word(return_address)})[0].binary;
  return !facts::is_vendor_binary(caller) || facts::is_binding(caller) ||
         caller.find("/cupy_backends/") != std::string::npos;
}

// nvrtcCompileProgram and nvJitLinkCreate both take a handle and then the options.
int with_lines(void* handle, int count, const char* const* options) {
  const auto real = reinterpret_cast<decltype(&with_lines)>(detoured_function);
  const void* const caller = __builtin_return_address(0);
  std::vector<const char*> all;
  guarded([&] {
    if (count < 0 || (count > 0 && (!options || std::count(options, options + count, nullptr) != 0))) return;
    if (std::any_of(options, options + count, gives_lines) || !is_for_user(caller)) return;
    all.reserve(count + 1);
    all.assign(options, options + count);
    all.push_back("-lineinfo");
  });
  return all.empty() ? real(handle, count, options) : real(handle, count + 1, all.data());
}

// Each of nvJitLink's versioned names is a jump to one function.
uintptr_t past_jump(uintptr_t function) {
  const auto* code = reinterpret_cast<const uint8_t*>(function);
  int32_t distance = 0;
#ifdef __x86_64__
  std::memcpy(&distance, code + 1, sizeof distance);
  return code[0] == 0xE9 ? function + 5 + distance : function;
#else
  std::memcpy(&distance, code, sizeof distance);
  return distance >> 26 == 5 ? function + (distance << 6 >> 4) : function;
#endif
}

}  // namespace

void hook_if_compiler(std::string_view path, const image::Elf& file, uintptr_t bias) {
  const std::string_view library = path.substr(path.rfind('/') + 1);
  if (!library.starts_with("libnvrtc") && !library.starts_with("libnvJitLink")) return;
  std::set<uintptr_t> functions;
  file.for_each_symbol(SHT_DYNSYM, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (symbol.st_shndx != SHN_UNDEF &&
        (name == "nvrtcCompileProgram" || name == "nvJitLinkCreate" || name.starts_with("__nvJitLinkCreate_")))
      functions.insert(past_jump(bias + symbol.st_value));
  });
  for (const uintptr_t function : functions)
    if (Detours detours(function, function, 1); detours.is_ready())
      detours.intercept(function, reinterpret_cast<const void*>(&with_lines));
}

}  // namespace cuwhy::layer
