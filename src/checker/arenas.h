// The memory in which a tracked launch keeps its cells. One arena serves launch after launch, which their tags keep
// apart, so it needs clearing only when the tags run out.
#pragma once

#include "checker/shadow_memory.h"

namespace cuwhy::checker {

// The Watch and its arrays, then the tables of releases, then the cells.
struct Arena {
  static constexpr uint64_t watch_bytes = 64 << 10;

  ShadowRef buffer;
  uint64_t order_bytes = 0, cell_bytes = 0;
  uint32_t tag = 0;

  uint64_t watch() const { return buffer->address; }
  uint64_t orders() const { return watch() + watch_bytes; }
  uint64_t cells() const { return orders() + order_bytes; }

  // Of the latest launch.
  CUstream stream = nullptr;
  CUevent ended = nullptr;
};

// An arena that is ready, in the stream, for one launch; the reference must last until that is sent. It has fewer
// cells than asked where more do not fit. Null if there is no room at all.
std::shared_ptr<const Arena> take_arena(Context& context, CUstream stream, uint64_t order_bytes, uint64_t cell_bytes);

void give_up_arenas();

}  // namespace cuwhy::checker
