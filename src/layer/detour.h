// Redirects functions of the program by writing a jump over their first instructions.
#pragma once

#include "layer/machine_code.h"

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

  bool is_ready() const { return next_ != 0; }

  void replace(uintptr_t function, const void* replacement);

  // The original stays callable. Leaves the function alone, and gives false, if it starts with an instruction that we
  // cannot move.
  bool intercept(uintptr_t function, const void* handler);

 private:
  void install(uintptr_t function, const Code& stub);

  uintptr_t low_, high_, next_ = 0;
  size_t room_;
  void* stubs_;
};

}  // namespace cuwhy::layer
