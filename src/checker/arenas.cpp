#include "checker/arenas.h"

#include <algorithm>
#include <bit>

#include "gpu/watch.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

struct Slot : Arena {
  uint64_t used_cell_bytes = 0;
  bool is_taken = false;
  bool is_all_that_fitted = false;
};

struct Arenas {
  std::mutex mutex;
  std::vector<std::shared_ptr<Slot>> all;
};

// The event makes the launch wait for the last, which costs nothing in the same stream.
bool is_free(const Slot& slot, const Context& context, CUstream stream) {
  return !slot.is_taken && slot.buffer->context_id == context.id &&
         ((slot.stream == stream && stream != CU_STREAM_PER_THREAD) ||
          DRIVER(cuEventQuery)(slot.ended) == CUDA_SUCCESS);
}

std::shared_ptr<Slot> new_slot(Context& context, uint64_t order_bytes, uint64_t cell_bytes) {
  constexpr uint64_t least_cells = 1 << 20, step = 1 << 24;
  auto slot = std::make_shared<Slot>();
  slot->order_bytes = std::bit_ceil(std::max<uint64_t>(order_bytes, 4096));
  const uint64_t head = Arena::watch_bytes + slot->order_bytes;
  const uint64_t wanted = cell_bytes > step ? cell_bytes : std::bit_ceil(std::max(cell_bytes, least_cells));
  const uint64_t room = shadow_room(head + wanted);
  if (room < head + least_cells) return nullptr;
  slot->cell_bytes = (room - head) / sizeof(gpu::PackedCell) * sizeof(gpu::PackedCell);
  slot->is_all_that_fitted = slot->cell_bytes < cell_bytes;
  slot->used_cell_bytes = slot->cell_bytes;
  slot->tag = gpu::last_tag;
  slot->buffer = allocate_shadow(context, head + slot->cell_bytes);
  return slot->buffer && DRIVER(cuEventCreate)(&slot->ended, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS ? slot : nullptr;
}

bool prepare(Slot& slot, CUstream stream, uint64_t order_bytes, uint64_t cell_bytes) {
  const auto clear = [&](uint64_t address, uint64_t bytes) {
    return bytes == 0 || DRIVER(cuMemsetD32Async)(address, 0, bytes / 4, stream) == CUDA_SUCCESS;
  };
  if (DRIVER(cuStreamWaitEvent)(stream, slot.ended, 0) != CUDA_SUCCESS) return false;
  if (slot.tag == gpu::last_tag) {
    if (!clear(slot.cells(), slot.used_cell_bytes)) return false;
    slot.used_cell_bytes = slot.tag = 0;
  }
  slot.tag++;
  slot.used_cell_bytes = std::clamp(cell_bytes, slot.used_cell_bytes, slot.cell_bytes);
  slot.stream = stream;
  return clear(slot.orders(), order_bytes);
}

}  // namespace

std::shared_ptr<const Arena> take_arena(Context& context, CUstream stream, uint64_t order_bytes, uint64_t cell_bytes) {
  Arenas& arenas = forever<Arenas>();
  const std::lock_guard lock(arenas.mutex);
  const OwnWork work(context.handle);
  const auto fitting = std::ranges::find_if(arenas.all, [&](const auto& slot) {
    return slot->order_bytes >= order_bytes && (slot->cell_bytes >= cell_bytes || slot->is_all_that_fitted) &&
           is_free(*slot, context, stream);
  });
  std::shared_ptr<Slot> slot = fitting == arenas.all.end() ? nullptr : *fitting;
  if (!slot) {
    std::erase_if(arenas.all, [&](const auto& small) {
      if (!is_free(*small, context, stream)) return false;
      DRIVER(cuEventDestroy_v2)(small->ended);
      return true;
    });
    slot = new_slot(context, order_bytes, cell_bytes);
    if (!slot) return nullptr;
    arenas.all.push_back(slot);
  }
  if (!prepare(*slot, stream, order_bytes, cell_bytes)) return nullptr;
  slot->is_taken = true;
  return {slot.get(), [slot, &arenas](const Arena*) {
            DRIVER(cuEventRecord)(slot->ended, slot->stream);
            const std::lock_guard given_back(arenas.mutex);
            slot->is_taken = false;
          }};
}

void give_up_arenas() {
  Arenas& arenas = forever<Arenas>();
  const std::lock_guard lock(arenas.mutex);
  arenas.all.clear();
}

}  // namespace cuwhy::checker
