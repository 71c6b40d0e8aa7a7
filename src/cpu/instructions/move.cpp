// mov, and the special registers that it reads.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

using Reader = u64 (*)(const Warp&, u32 axis);

template <class Clock>
u64 nanoseconds(const Warp&, u32) {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}
constexpr Reader ticks = nanoseconds<std::chrono::steady_clock>;
constexpr Reader time_of_day = nanoseconds<std::chrono::system_clock>;

const Launch& launch_of(const Warp& warp) { return warp.grid->launch; }

// A register that is the same in all lanes.
struct Uniform {
  std::string_view name;
  Reader read;
  bool wide = false;
};

constexpr auto uniforms = std::to_array<Uniform>({
    {"%ntid", [](const Warp& w, u32 axis) -> u64 { return launch_of(w).block.size[axis]; }},
    {"%ctaid", [](const Warp& w, u32 axis) -> u64 { return w.block->index[axis]; }},
    {"%nctaid", [](const Warp& w, u32 axis) -> u64 { return launch_of(w).grid.size[axis]; }},
    {"%warpid", [](const Warp& w, u32) -> u64 { return w.index; }},
    {"%nwarpid", [](const Warp& w, u32) -> u64 { return w.grid->services.gpu.threads_per_sm / warp_size; }},
    {"%smid",
     [](const Warp& w, u32) -> u64 { return w.block->cluster->number % w.grid->services.gpu.multiprocessors; }},
    {"%nsmid", [](const Warp& w, u32) -> u64 { return w.grid->services.gpu.multiprocessors; }},
    {"%gridid", [](const Warp& w, u32) { return w.grid->id; }, true},
    {"%is_explicit_cluster", [](const Warp& w, u32) -> u64 { return stored(launch_of(w).explicit_cluster); }},
    {"%clusterid", [](const Warp& w, u32 axis) -> u64 { return w.block->cluster->index[axis]; }},
    {"%nclusterid",
     [](const Warp& w, u32 axis) -> u64 { return launch_of(w).grid.size[axis] / launch_of(w).cluster.size[axis]; }},
    {"%cluster_ctaid", [](const Warp& w, u32 axis) -> u64 { return launch_of(w).cluster.point(w.block->rank)[axis]; }},
    {"%cluster_nctaid", [](const Warp& w, u32 axis) -> u64 { return launch_of(w).cluster.size[axis]; }},
    {"%cluster_ctarank", [](const Warp& w, u32) -> u64 { return w.block->rank; }},
    {"%cluster_nctarank", [](const Warp& w, u32) { return launch_of(w).cluster.volume(); }},
    {"%clock", ticks},
    {"%clock64", ticks, true},
    {"%clock_hi", [](const Warp& w, u32) { return ticks(w, 0) >> 32; }},
    {"%globaltimer", time_of_day, true},
    {"%globaltimer_lo", time_of_day},
    {"%globaltimer_hi", [](const Warp& w, u32) { return time_of_day(w, 0) >> 32; }},
    {"%dynamic_smem_size", [](const Warp& w, u32) -> u64 { return launch_of(w).dynamic_shared; }},
    {"%total_smem_size",
     [](const Warp& w, u32) -> u64 { return w.block->shared_size - launch_of(w).kernel->reserved_shared; }},
    {"%aggr_smem_size", [](const Warp& w, u32) -> u64 { return w.block->shared_size; }},
    // Cooperative groups keep their scratch space at offset 1, and find a grid's barrier through two of the %envreg.
    {"%reserved_smem_offset_begin", [](const Warp&, u32) -> u64 { return 0; }},
    {"%reserved_smem_offset_0", [](const Warp&, u32) -> u64 { return 0; }},
    {"%reserved_smem_offset_1", [](const Warp&, u32) -> u64 { return 0; }},
    {"%reserved_smem_offset_end", [](const Warp& w, u32) -> u64 { return launch_of(w).kernel->reserved_shared; }},
    {"%reserved_smem_offset_cap", [](const Warp& w, u32) -> u64 { return launch_of(w).kernel->reserved_shared; }},
    {"%envreg0", [](const Warp&, u32) -> u64 { return 0; }},
    {"%envreg1", [](const Warp& w, u32) { return w.grid->workspace >> 32; }},
    {"%envreg2", [](const Warp& w, u32) { return w.grid->workspace; }},
});

// A register that depends on the lane alone.
struct PerLane {
  std::string_view name;
  u32 (*read)(u32 lane);
};

constexpr auto per_lane = std::to_array<PerLane>({
    {"%laneid", [](u32 lane) { return lane; }},
    {"%lanemask_eq", [](u32 lane) { return 1U << lane; }},
    {"%lanemask_lt", [](u32 lane) { return (1U << lane) - 1; }},
    {"%lanemask_le", [](u32 lane) { return (2U << lane) - 1; }},
    {"%lanemask_gt", [](u32 lane) { return ~((2U << lane) - 1); }},
    {"%lanemask_ge", [](u32 lane) { return ~((1U << lane) - 1); }},
});

template <class T>
const Op* read_uniform(const Op* op, Warp& warp) {
  const auto value = static_cast<T>(static_cast<const Uniform*>(op->data)->read(warp, op->count));
  assign(warp, warp.at<T>(op->ref[0]), [=](u32) { return value; });
  return op + 1;
}

// A loop that watches the clock gives way as one that polls does, so that many warps can pass the same time at once.
template <class T>
const Op* read_time(const Op* op, Warp& warp) {
  ++warp.idle_polls;
  return read_uniform<T>(op, warp);
}

// From the op's table, or else the thread's index.
const Op* read_lanes(const Op* op, Warp& warp) {
  const u32* const from = op->data != nullptr ? static_cast<const u32*>(op->data) : warp.thread[op->count].data();
  assign(warp, warp.at<u32>(op->ref[0]), [=](u32 lane) { return from[lane]; });
  return op + 1;
}

// The type of each of the `count` parts of `whole`.
Type part_type(Type whole, size_t count) {
  const size_t size = ptx::size_of(whole) / count;
  if (!std::has_single_bit(size) || size > 8 || size * count != ptx::size_of(whole)) throw Unsupported{};
  return std::array{Type::u8, Type::u16, Type::u32, Type::u64}[std::countr_zero(size)];
}

void copy_elements(Decoder& d, Type type) {
  Values from = d.ins(d.operand(1), type);
  const Values to = d.outs(d.operand(0), type);
  if (from.size() != to.size()) throw Unsupported{};
  for (Value& value : from) {
    const Value source = std::exchange(value, d.temporary(type));
    d.move(value, source);
  }
  for (size_t index = 0; index < to.size(); ++index) d.move(to[index], from[index]);
}

template <class T>
void pack(Decoder& d, Type part) {
  const u32 width = 8 * ptx::size_of(part);
  const auto append = [=](T high, u32 low) { return high << width | (low & ~0U >> (32 - width)); };
  const Values parts = d.ins(d.operand(1), part);
  Value packed = d.resized(parts.back(), d.type());
  for (size_t index = parts.size() - 1; index-- > 1;) packed = d.compute(append, {packed, parts[index]});
  d.map(append, d.out(0, d.type()), {packed, parts[0]});
}

template <class T>
void unpack(Decoder& d, Type part) {
  const Value whole = d.in(1, d.type());
  for (u32 shift = 0; const Value to : d.outs(d.operand(0), part)) {
    d.map([=](T bits) { return static_cast<u32>(bits >> shift); }, to, {whole});
    shift += 8 * ptx::size_of(part);
  }
}

}  // namespace

Value read_special_register(Decoder& d, std::string_view name) {
  const std::string_view stem = name.substr(0, name.find('.'));
  const u32 axis = stem == name ? 0 : std::string_view("xyz").find(name.back());
  if (axis > 2) return d.constant(0);
  const auto* const uniform = std::ranges::find(uniforms, stem, &Uniform::name);
  const bool wide = uniform != uniforms.end() && uniform->wide;
  const Value value = d.temporary(wide ? Type::u64 : Type::u32);
  Op& op = d.emit(read_lanes, {value});
  op.count = axis;
  if (uniform != uniforms.end()) {
    op.run = wide ? read_uniform<u64> : read_uniform<u32>;
    if (uniform->read == ticks || uniform->read == time_of_day) op.run = wide ? read_time<u64> : read_time<u32>;
    op.data = uniform;
    if (stem == "%ntid" || stem == "%nctaid" || stem == "%dynamic_smem_size") d.note_pure();
  } else if (const auto* const found = std::ranges::find(per_lane, stem, &PerLane::name); found != per_lane.end()) {
    Lanes<u32> table;
    for (u32 lane = 0; lane < warp_size; ++lane) table[lane] = found->read(lane);
    op.data = d.keep(table);
    d.note_pure();
  } else if (stem != "%tid") {
    throw Unsupported{fmt::format("reads `{}`", name)};
  }
  return value;
}

void describe_mov(Decoder& d) {
  const Type type = d.type();
  if (d.take_any({".v2", ".v4"}) || type == Type::b128) return copy_elements(d, type == Type::b128 ? Type::b64 : type);
  const size_t results = d.operand(0).kind == ptx::Operand::Kind::vector ? d.operand(0).items.size() : 1;
  const size_t sources = d.operand(1).kind == ptx::Operand::Kind::vector ? d.operand(1).items.size() : 1;
  if (results <= 1 && sources <= 1) return d.move(d.out(0, type), d.in(1, type));
  const Type part = part_type(type, std::max(results, sources));
  with_width(type, [&]<class T>(T) { return sources > 1 ? pack<T>(d, part) : unpack<T>(d, part); });
}

}  // namespace cuwhy::cpu
