// Exports a driver function of our own in place of the driver's.
//
//   HOOK(cuMemFree_v2, [](auto real, CUdeviceptr address) { ...; return real(address); })
//
// `real` is the driver's function of the same name. The parameters are taken from cuda.h.
#pragma once

#include <array>
#include <exception>
#include <string_view>
#include <tuple>

#include "checker/call.h"
#include "checker/driver.h"
#include "checker/failures.h"
#include "checker/lifetime.h"

namespace cuwhy::layer {

template <class... Args>
struct Real {
  CUresult (*function)(Args...);
  bool is_per_thread;  // a _ptsz or _ptds function

  CUresult operator()(Args... args) const { return function(args...); }
  // The stream under a name that means the same to any function.
  CUstream stream(CUstream given) const { return !given && is_per_thread ? CU_STREAM_PER_THREAD : given; }
};

struct HookEntry {
  const char* name;
  void* (*address)();
};

void report_exception(const std::exception& error);

// "cuMemAlloc" for "cuMemAlloc_v2": the name in the program's source.
constexpr std::array<char, 48> without_version(std::string_view name) {
  std::array<char, 48> shown = {};
  name.copy(shown.data(), name.find('_'));
  return shown;
}

template <class Hook, class Declared>
struct Entry;

template <class Hook, class... Args>
struct Entry<Hook, CUresult (*)(Args...)> {
  static CUresult call(Args... args) {
    static const Real<Args...> real = {checker::driver_function(Hook::name, decltype(&call){}), Hook::is_per_thread};
    if (checker::is_forked_copy()) return real(args...);
    static constexpr auto api = without_version(Hook::name);
    const checker::CallScope scope(api.data(), __builtin_return_address(0));
    try {
      const CUresult status = Hook::handler(real, args...);
      if (status != CUDA_SUCCESS) checker::note_status(status);
      return status;
    } catch (const std::exception& error) {
      report_exception(error);
      return CUDA_ERROR_UNKNOWN;
    }
  }
  static void* address() { return reinterpret_cast<void*>(&call); }
};

template <class... Args>
auto last_of(Args... args) {
  return std::get<sizeof...(Args) - 1>(std::tuple(args...));
}

template <class T>
uint64_t word(T* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}
inline uint64_t word(uint64_t value) { return value; }

}  // namespace cuwhy::layer

#ifdef __aarch64__
#define CUWHY_JUMP_THROUGH(pointer) "adrp x16, " pointer "\nldr x16, [x16, :lo12:" pointer "]\nbr x16"
#else
#define CUWHY_JUMP_THROUGH(pointer) "jmp *" pointer "(%rip)"
#endif

// The exported symbol is a jump, since a C definition would have to spell the parameters out. The entry in the section
// `cuwhy_hooks` lets cuGetProcAddress find the hook. Names arrive here pasted or quoted, before cuda.h's macros can
// turn them into those of newer versions.
#define CUWHY_HOOK(Hook, exported, Declared, per_thread, ...)                                         \
  namespace {                                                                                         \
  struct Hook {                                                                                       \
    static constexpr const char* name = exported;                                                     \
    static constexpr bool is_per_thread = per_thread;                                                 \
    static constexpr auto handler = __VA_ARGS__;                                                      \
  };                                                                                                  \
  [[gnu::used, gnu::retain, gnu::section("cuwhy_hooks")]] const HookEntry Hook##_entry = {            \
      exported, Entry<Hook, Declared>::address};                                                      \
  [[gnu::used]] const auto Hook##_target asm("cuwhy_" exported) = Entry<Hook, Declared>::call;        \
  }                                                                                                   \
  asm(".pushsection .text\n.p2align 2\n.globl " exported "\n.type " exported ", @function\n" exported \
      ": " CUWHY_JUMP_THROUGH("cuwhy_" exported) "\n.popsection");

#define HOOK(name, ...) CUWHY_HOOK(Hook_##name, #name, decltype(&::name), false, __VA_ARGS__)

// With its twin for --default-stream per-thread, whose suffix is _ptsz or _ptds.
#define HOOK_BOTH(name, suffix, ...)                                    \
  CUWHY_HOOK(Hook_##name, #name, decltype(&::name), false, __VA_ARGS__) \
  CUWHY_HOOK(Hook_##name##suffix, #name #suffix, decltype(&::name), true, __VA_ARGS__)

// An older version, which cuda.h no longer declares.
#define HOOK_OLD(name, Declared, ...) CUWHY_HOOK(Hook_##name, #name, Declared, false, __VA_ARGS__)
