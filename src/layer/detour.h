// Redirects functions of the program by writing a jump over their first instructions. For x86-64.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cuwhy::layer {

// A handler that serves several functions finds here, on entry, the original of the one that was called.
extern constinit thread_local void* detoured_function [[gnu::tls_model("initial-exec")]];

// Changes the functions of one loaded object. They are writable until it is destroyed.
class Detours {
 public:
  // `count` is how many functions may be redirected, all of them between `low` and `high`.
  Detours(uintptr_t low, uintptr_t high, size_t count);
  Detours(const Detours&) = delete;
  ~Detours();

  bool is_ready() const { return next_ != nullptr; }

  void replace(uintptr_t function, const void* replacement);

  // The original stays callable. Leaves the function alone, and gives false, if it starts with an instruction that we
  // cannot move.
  bool intercept(uintptr_t function, const void* handler);

 private:
  void put(const void* bytes, size_t size);
  void put_jump(const void* target);
  static void jump_from(uintptr_t function, const void* stub);

  uintptr_t low_, high_;
  size_t room_;
  uint8_t *stubs_ = nullptr, *next_ = nullptr;
};

}  // namespace cuwhy::layer
