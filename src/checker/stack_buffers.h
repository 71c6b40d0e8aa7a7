// A copy's buffer on the calling thread's stack.
#pragma once

#include "checker/call.h"

namespace cuwhy::checker {

bool is_on_own_stack(uint64_t address);

struct StackBuffer {
  bool has_returned = false;  // its function has, and `place` is empty
  facts::LocalBuffer place;
  uint64_t room_in_frame = 0;
};

// `call` is in progress, and was given `address`. Nothing if the frame is not found, or if this call has passed with
// this buffer before: unwinding is slow.
std::optional<StackBuffer> find_stack_buffer(const Call& call, uint64_t address, uint64_t bytes);

}  // namespace cuwhy::checker
