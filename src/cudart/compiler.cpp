// Programs ask NVRTC for a cubin, which holds no PTX unless it was compiled with line information. This library is
// preloaded, so it can add that option for a program that is linked with NVRTC.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "cudart/runtime.h"

namespace cuwhy::cudart {
namespace {

using Compile = int (*)(void* program, int count, const char* const* options);

// The caller's own NVRTC, which is not in the global scope if the caller was opened with dlopen.
Compile real_compile(const void* caller) {
  constexpr const char* name = "nvrtcCompileProgram";
  void* found = dlsym(RTLD_NEXT, name);
  if (Dl_info info{}; found == nullptr && dladdr(caller, &info) != 0)
    if (void* const library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) found = dlsym(library, name);
  return reinterpret_cast<Compile>(found);
}

bool gives_lines(std::string_view option) {
  return option == "-lineinfo" || option == "--generate-line-info" || option == "-G" || option == "--device-debug";
}

}  // namespace

CUWHY_EXPORT int nvrtcCompileProgram(void* program, int count, const char* const* options) {
  constexpr int out_of_memory = 1, internal_error = 11;
  const Compile compile = real_compile(__builtin_return_address(0));
  if (compile == nullptr || compile == nvrtcCompileProgram) return internal_error;
  if (count < 0 || (count > 0 && options == nullptr)) return compile(program, count, options);
  try {
    std::vector<const char*> all(options, options + count);
    if (std::ranges::none_of(all, gives_lines)) all.push_back("-lineinfo");
    return compile(program, static_cast<int>(all.size()), all.data());
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }
}

}  // namespace cuwhy::cudart
