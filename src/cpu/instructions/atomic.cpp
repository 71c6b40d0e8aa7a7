// atom and red, lane after lane.
#include <algorithm>

#include "cpu/instructions/access.h"
#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

enum class Operation { add, min, max, inc, dec, bit_and, bit_or, bit_xor, exch, cas };

struct Atomic {
  MemoryOperand memory;
  Operation operation;
  Type type;
};

u32 combine_halves(const Atomic& atomic, u32 old, u32 operand) {
  const SmallFloat& format = format_of(atomic.type);
  const auto one = [&](u32 shift) {
    const auto a = static_cast<float>(format.decode(old >> shift));
    const auto b = static_cast<float>(format.decode(operand >> shift));
    if (atomic.operation == Operation::add) return format.encode(sum_rounded_to_odd(a, b)) << shift;
    return format.encode(atomic.operation == Operation::max ? extreme<true>(a, b) : extreme<false>(a, b)) << shift;
  };
  return one(0) | one(16);
}

// In global memory an addition of f32 flushes subnormal numbers; in shared memory it does not.
template <class T>
T combine_floats(const Atomic& atomic, T old, T operand, Space space) {
  if constexpr (sizeof(T) == 8) {
    const auto x = std::bit_cast<double>(old);
    const auto y = std::bit_cast<double>(operand);
    if (space == Space::global && std::isunordered(x, y)) return std::isnan(y) ? operand : old;
    return std::bit_cast<u64>(canonical(x + y, x));
  }
  if (atomic.type != Type::f32) return combine_halves(atomic, old, operand);
  const auto a = std::bit_cast<float>(static_cast<u32>(old));
  const auto b = std::bit_cast<float>(static_cast<u32>(operand));
  return std::bit_cast<u32>(canonical(space == Space::global ? flushed(flushed(a) + flushed(b)) : a + b));
}

template <class T>
T combine(const Atomic& atomic, T old, T b, T c, Space space) {
  if (!is_integer(atomic.type)) return combine_floats(atomic, old, b, space);
  const auto below = [&] {
    return is_signed(atomic.type) ? std::make_signed_t<T>(b) < std::make_signed_t<T>(old) : b < old;
  };
  switch (atomic.operation) {
    case Operation::add: return old + b;
    case Operation::min: return below() ? b : old;
    case Operation::max: return below() ? old : b;
    case Operation::inc: return old >= b ? 0 : old + 1;
    case Operation::dec: return old == 0 || old > b ? b : old - 1;
    case Operation::bit_and: return old & b;
    case Operation::bit_or: return old | b;
    case Operation::bit_xor: return old ^ b;
    case Operation::exch: return b;
    case Operation::cas: break;
  }
  return old == b ? c : old;
}

// The operands are the result, the address, and two values. `value` is the offset of a vector's element.
template <class T, bool polls>
const Op* run_atomic(const Op* op, Warp& warp) {
  const auto& atomic = *static_cast<const Atomic*>(op->data);
  u64 seen = 0;
  for_each_lane(warp.mask, [&](u32 lane) {
    const Place place = atomic.memory.locate(warp, op->ref[1], lane, op->count * sizeof(T), writable);
    const auto b = static_cast<T>(warp.at<Stored<T>>(op->ref[2])[lane]);
    const auto c = static_cast<T>(warp.at<Stored<T>>(op->ref[3])[lane]);
    T old;
    if (place.space == Space::global) {
      const std::atomic_ref cell(*reinterpret_cast<T*>(place.at(op->value)));
      old = cell.load();
      // Leaving out a store that changes nothing keeps a contended line shared.
      for (T next; (next = combine(atomic, old, b, c, place.space)) != old && !cell.compare_exchange_weak(old, next);) {
      }
    } else {
      old = place.get<T>(op->value);
      place.set(combine(atomic, old, b, c, place.space), op->value);
    }
    warp.at<Stored<T>>(op->ref[0])[lane] = old;
    seen += reinterpret_cast<uintptr_t>(place.bytes) ^ std::rotl<u64>(old, 32);
  });
  if (polls) warp.note_poll(op, seen);
  return op + 1;
}

// The operands are two results, the address, and two halves of each of two values.
const Op* run_wide_atomic(const Op* op, Warp& warp) {
  struct Serial : std::mutex {};
  using Pair = std::array<u64, 2>;
  const auto& atomic = *static_cast<const Atomic*>(op->data);
  const std::lock_guard lock(forever<Serial>());
  for_each_lane(warp.mask, [&](u32 lane) {
    const auto half = [&](u32 index) -> u64& { return warp.at<u64>(op->refs[index])[lane]; };
    const Place place = atomic.memory.locate(warp, op->refs[2], lane, sizeof(Pair), writable);
    const Pair old = place.get<Pair>();
    if (atomic.operation == Operation::exch || old == Pair{half(3), half(4)}) place.set(Pair{half(5), half(6)});
    half(0) = old[0];
    half(1) = old[1];
    warp.note_poll(op, old[0] ^ old[1]);
  });
  return op + 1;
}

}  // namespace

void describe_atomic(Decoder& d) {
  take_ordering(d);
  d.take(".noftz");
  d.take_any({".v2", ".v4", ".v8"});
  const auto operation = static_cast<Operation>(
      d.take_one({".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor", ".exch", ".cas"}));
  const Type type = d.type();
  const size_t first = d.opcode() == ptx::Opcode::atom ? 1 : 0;
  const Address address = d.computed(d.address(d.operand(first), take_space(d)));
  const Values b = d.ins(d.operand(first + 1), type);
  const Values c = operation == Operation::cas ? d.ins(d.operand(first + 2), type) : b;
  const Values results = first == 1 ? d.outs(d.operand(0), type) : Values{};
  if (c.size() != b.size() || (first == 1 && results.size() != b.size())) throw Unsupported{};
  const Atomic* const atomic = d.keep(Atomic{{d, address}, operation, type});
  if (type == Type::b128) {
    if (results.size() != 2) throw Unsupported{};
    d.emit(run_wide_atomic, results, {address.base, b[0], b[1], c[0], c[1]}).data = atomic;
    return d.note_memory_use(&atomic->memory, address.base, ptx::size_of(type), true);
  }
  Values olds;
  for (size_t index = 0; index < b.size(); ++index) {
    olds.push_back(first == 1 && b.size() == 1 ? results[0] : d.temporary(type));
    with_type<u16, u32, u64>(as_unsigned(type), [&]<class T>(T) {
      Op& op = d.emit(first == 1 && !d.is_added() ? run_atomic<T, true> : run_atomic<T, false>, {olds.back()},
                      {address.base, b[index], c[index]});
      op.data = atomic;
      op.count = b.size();
      op.value = index * sizeof(T);
      d.note_memory_use(&atomic->memory, address.base, b.size() * sizeof(T), true);
    });
  }
  for (size_t index = 0; results.size() > 1 && index < results.size(); ++index) d.move(results[index], olds[index]);
}

}  // namespace cuwhy::cpu
