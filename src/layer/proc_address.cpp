// Nearly everyone fetches the driver's functions through cuGetProcAddress. The driver picks the version, and gives the
// address of one of its exports; if that is one that we hook, the caller gets ours.
#include <span>
#include <unordered_map>

#include "checker/library_failures.h"
#include "facts/obstacle.h"
#include "layer/hook.h"
#include "support/forever.h"

extern "C" const cuwhy::layer::HookEntry __start_cuwhy_hooks[], __stop_cuwhy_hooks[];

namespace cuwhy::layer {
namespace {

struct Replacements : std::unordered_map<void*, void*> {
  Replacements() {
    for (const HookEntry& hook : std::span(__start_cuwhy_hooks, __stop_cuwhy_hooks))
      if (void* real = checker::driver_symbol(hook.name)) emplace(real, hook.address());
  }
};

constexpr auto get_proc_address = [](auto real, const char* name, void** function, auto... rest) {
  const CUresult status = real(name, function, rest...);
  if (status != CUDA_SUCCESS || !function) return status;
  const Replacements& replacements = forever<Replacements>();
  if (const auto hook = replacements.find(*function); hook != replacements.end()) *function = hook->second;
  return status;
};

using GetProcAddress = CUresult (*)(const char*, void**, int, cuuint64_t);

}  // namespace

void report_exception(const std::exception& error) {
  facts::report_obstacle(std::string("internal error: ") + error.what(), "please report this as a bug of cuwhy");
}

HOOK(cuGetProcAddress_v2, [](auto real, auto... args) {
  checker::note_modern_runtime();
  return get_proc_address(real, args...);
})
HOOK_OLD(cuGetProcAddress, GetProcAddress, get_proc_address)

}  // namespace cuwhy::layer
