// The state spaces and the generic addresses that span them. A global, constant or kernel-parameter address is already
// generic; shared and local memory each have a window.
#include "cpu/instructions/access.h"
#include "cpu/instructions/instructions.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

constexpr u32 offset_mask = (1U << rank_shift) - 1;

char* locate_shared(Block& own, u64 address, u32 size) {
  const u64 named = address >> rank_shift;
  if (named > own.cluster->blocks.size()) return nullptr;
  Block& block = named == 0 ? own : own.cluster->blocks[named - 1];
  const u32 offset = address & offset_mask;
  return offset + size <= block.shared_size ? reinterpret_cast<char*>(block.shared.data()) + offset : nullptr;
}

const Op* run_mapa(const Op* op, Warp& warp) {
  for_each_lane(warp.mask, [&](u32 lane) {
    const u32 rank = warp.at<u32>(op->ref[2])[lane];
    const u64 address = warp.at<u64>(op->ref[1])[lane] & ~(u64{0xff} << rank_shift);
    warp.at<u64>(op->ref[0])[lane] = address | (rank == warp.block->rank ? 0 : (rank + 1) << rank_shift);
  });
  return op + 1;
}

}  // namespace

Place locate_anywhere(Warp& warp, u32 lane, Space space, u64 address, u32 size, Access access) {
  const Resolved target = resolve(warp, space, address);
  if ((target.address & (size - 1)) != 0) throw Fault{CUDA_ERROR_MISALIGNED_ADDRESS};
  char* bytes = nullptr;
  if (target.space == Space::global) {
    bytes = warp.grid->memory.translate(target.address, access);
  } else if (target.space == Space::shared) {
    bytes = locate_shared(*warp.block, target.address, size);
  } else if (target.address + size <= warp.local.size() * sizeof(u32)) {
    bytes = reinterpret_cast<char*>(&warp.local[target.address / 4][lane]) + target.address % 4;
  }
  if (bytes == nullptr) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
  return {bytes, target.space};
}

Space take_space(Decoder& d, size_t index) {
  if (index >= d.form().spaces.size()) return Space::generic;
  d.take_one({".global", ".shared", ".shared::cta", ".shared::cluster", ".local", ".const", ".param", ".param::entry",
              ".param::func"});
  return d.form().spaces[index];
}

void describe_cvta(Decoder& d) {
  const bool to_space = d.take(".to");
  const Space space = take_space(d);
  const Value result = d.out(0, Type::u64);
  const Value address = d.in(1, Type::u64);
  const auto& memory = forever<AddressSpace>();
  if (space == Space::param && !d.function().is_kernel && !to_space) {
    const u64 window = memory.local_window();
    return d.map([=](u64 a) { return a < AddressSpace::window_size ? a + window : a; }, result, {address});
  }
  if (space != Space::shared && space != Space::shared_cluster && space != Space::local) return d.move(result, address);
  const u64 window = space == Space::local ? memory.local_window() : memory.shared_window();
  d.map([](u64 a, u64 b) { return a + b; }, result, {address, d.constant(to_space ? 0 - window : window, Type::u64)});
}

void describe_isspacep(Decoder& d) {
  const Space space = take_space(d);
  const auto& memory = forever<AddressSpace>();
  if (space == Space::constant || space == Space::param)
    return d.apply<Style::scalar>([&memory](u64 a) { return memory.in_page(a, constant_bank) != nullptr; });
  const u64 begin = space == Space::local ? memory.local_window() : memory.shared_window();
  if (space == Space::global) return d.apply([=](u64 a) { return a - begin >= 2 * AddressSpace::window_size; });
  const u64 size = space == Space::shared ? offset_mask + 1 : AddressSpace::window_size;
  d.apply([=](u64 a) { return a - begin < size; });
}

void describe_mapa(Decoder& d) {
  take_space(d);
  d.emit(run_mapa, {d.out(0, Type::u64)}, {d.in(1, Type::u64), d.in(2, Type::u32)});
}

void describe_getctarank(Decoder& d) {
  take_space(d);
  d.map([](u32 address, u32 own) { return address > offset_mask ? (address >> rank_shift) - 1 : own; },
        d.out(0, Type::u32), {d.in(1, Type::u32), read_special_register(d, "%cluster_ctarank")});
}

}  // namespace cuwhy::cpu
