// cp.async and mbarrier. A copy is complete when it is issued, which is one of the timings that a GPU allows.
#include <algorithm>

#include "cpu/instructions/access.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

// The layout is ours: the manual makes the object opaque.
struct Mbarrier {
  u64 phase : 1, expected : 20, pending : 21;
  s64 bytes : 22;

  void complete_if_due() {
    if (pending != 0 || bytes != 0) return;
    phase ^= 1;
    pending = expected;
  }
};

enum class Action { init, inval, arrive, arrive_drop, expect_tx, complete_tx, test_wait, try_wait };

struct MbarrierOperation {
  MemoryOperand memory;
  Action action;
};

// An arrival's state holds the phase in bit 0 and the pending count above it.
u64 act(const MbarrierOperation& operation, Mbarrier& barrier, u32 count, u32 bytes) {
  const u64 state = u64{barrier.pending} << 1 | barrier.phase;
  switch (operation.action) {
    case Action::init: barrier = {0, count, count, 0}; return 0;
    case Action::inval: return 0;
    case Action::test_wait:
    case Action::try_wait: return stored((count & 1) != barrier.phase);
    case Action::expect_tx: barrier.bytes += count; break;
    case Action::complete_tx: barrier.bytes -= count; break;
    case Action::arrive_drop: barrier.expected -= count; [[fallthrough]];
    case Action::arrive: barrier.bytes += bytes; barrier.pending -= count;
  }
  barrier.complete_if_due();
  return state;
}

// The operands are the result, the address, a count or state, and the bytes that an arrival expects.
const Op* run_mbarrier(const Op* op, Warp& warp) {
  const auto& operation = *static_cast<const MbarrierOperation*>(op->data);
  u64 seen = 0;
  for_each_lane(warp.mask, [&](u32 lane) {
    const Place place = operation.memory.locate(warp, op->ref[1], lane, sizeof(Mbarrier), writable);
    auto barrier = place.get<Mbarrier>();
    seen = act(operation, barrier, warp.at<u32>(op->ref[2])[lane], warp.at<u32>(op->ref[3])[lane]);
    warp.at<u64>(op->ref[0])[lane] = seen;
    place.set(barrier);
  });
  if (operation.action >= Action::test_wait) warp.note_poll(op, seen);
  return op + 1;
}

void emit_mbarrier(Decoder& d, Action action, const Address& address, Value result, Value count, Value bytes) {
  const Address place = d.computed(address);
  const MbarrierOperation* const operation = d.keep(MbarrierOperation{{d, place}, action});
  d.emit(run_mbarrier, {result}, {place.base, count, bytes}).data = operation;
  d.note_memory_use(&operation->memory, place.base, sizeof(Mbarrier), true);
}

struct Copy {
  MemoryOperand to, from;
  u32 unit;
};

// The operands are the two addresses, the size, and how much of it is read; the rest is zeros.
const Op* run_copy(const Op* op, Warp& warp) {
  const auto& copy = *static_cast<const Copy*>(op->data);
  for_each_lane(warp.mask, [&](u32 lane) {
    const u32 read = warp.at<u32>(op->ref[3])[lane];
    for (u64 done = 0; done < warp.at<u32>(op->ref[2])[lane]; done += copy.unit) {
      const auto find = [&](const MemoryOperand& side, Ref base, Access access) {
        return locate(warp, lane, side.space, side.address(warp, base, lane) + done, copy.unit, access).bytes;
      };
      char* const to = find(copy.to, op->ref[0], writable);
      const u32 real = done < read ? std::min<u64>(copy.unit, read - done) : 0;
      if (real != 0) std::memmove(to, find(copy.from, op->ref[1], readable), real);
      std::memset(to + real, 0, copy.unit - real);
    }
  });
  return op + 1;
}

Value bytes_to_read(Decoder& d, Value size) {
  const size_t with_source_size = d.form().has(".L2::cache_hint") ? 5 : 4;
  if (d.operand_count() < with_source_size) return size;
  const ptx::Operand& given = d.operand(3);
  if (given.kind != ptx::Operand::Kind::reg || d.function().declaration_of(given.index).type != Type::pred)
    return d.in(given, Type::u32);
  return d.compute([](u32 bytes, u32 ignored) { return bytes & ~ignored; }, {size, d.in(given, Type::pred)});
}

}  // namespace

void describe_mbarrier(Decoder& d) {
  take_ordering(d);
  if (d.take(".pending_count")) return d.apply([](u64 state) { return static_cast<u32>(state >> 1); });
  const auto action = static_cast<Action>(d.take_one(
      {".init", ".inval", ".arrive", ".arrive_drop", ".expect_tx", ".complete_tx", ".test_wait", ".try_wait"}));
  d.take_any({".parity", ".noComplete"});
  const bool has_result = d.operand(0).kind != ptx::Operand::Kind::address;
  const size_t at = has_result ? 1 : 0;
  const Address address = d.address(d.operand(at), take_space(d));
  const Value result = has_result ? d.out(0, Type::b64) : d.temporary(Type::b64);
  const Value given = d.operand_count() > at + 1 ? d.in(at + 1, Type::u32) : d.constant(1);
  if (d.take(".expect_tx")) return emit_mbarrier(d, action, address, result, d.constant(1), given);
  emit_mbarrier(d, action, address, result, given, d.constant(0));
}

void describe_cp(Decoder& d) {
  d.take_one({".async"});
  const bool bulk = d.take(".bulk");
  if (d.take_any({".commit_group", ".wait_group", ".wait_all", ".prefetch"})) return d.ignore({"."});
  const Value unused = d.temporary(Type::b64);
  if (d.take(".mbarrier") && d.take(".arrive")) {
    // Without .noinc, the count goes up now and down again when the copies are done.
    return emit_mbarrier(d, Action::arrive, d.address(d.operand(0), take_space(d)), unused,
                         d.constant(d.take(".noinc") ? 1 : 0), d.constant(0));
  }
  take_ordering(d);
  d.take(".bulk_group");
  const Address to = d.computed(d.address(d.operand(0), take_space(d, 0)));
  const Address from = d.computed(d.address(d.operand(1), take_space(d, 1)));
  const Value size = d.in(2, Type::u32);
  const u64 unit = bulk ? 16 : d.constant_of(size).value_or(0);
  if (unit != 4 && unit != 8 && unit != 16) throw Unsupported{};
  d.emit(run_copy, {}, {to.base, from.base, size, bulk ? size : bytes_to_read(d, size)}).data =
      d.keep(Copy{{d, to}, {d, from}, static_cast<u32>(unit)});
  if (d.take(".mbarrier::complete_tx::bytes"))
    emit_mbarrier(d, Action::complete_tx, d.address(d.operand(3), Space::shared), unused, size, d.constant(0));
}

}  // namespace cuwhy::cpu
