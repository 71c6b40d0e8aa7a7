// Loads and stores. A warp's addresses mostly lie in one page, so they are tested and translated together; any that do
// not go one by one.
#include <algorithm>

#include "cpu/instructions/access.h"
#include "cpu/instructions/instructions.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

constexpr u32 max_elements = 8;
constexpr u32 page_mask = AddressSpace::page_size - 1;

// Where all the running lanes point.
struct Reach {
  enum class Shape {
    same,         // `base`
    consecutive,  // from `base`, one after another, with the whole warp running
    near,         // `base` + `offsets`, which are safe to read for idle lanes too
    local_word,   // the same local address in each lane, with lane 0's at `base`
    scattered,
  };
  Shape shape = Shape::scattered;
  char* base = nullptr;
  Lanes<u32> offsets;
};
using Shape = Reach::Shape;

template <class A>
using Row [[gnu::vector_size(32)]] = A;

template <class A>
bool is_zero(Row<A> row) {
#ifdef __AVX2__
  return _mm256_testz_si256(reinterpret_cast<__m256i>(row), reinterpret_cast<__m256i>(row)) != 0;
#else
  const auto words = reinterpret_cast<Row<u64>>(row);
  return (words[0] | words[1] | words[2] | words[3]) == 0;
#endif
}

// Tests whole rows of lanes: turning a vector into one number would cost more than the access itself.
template <class A>
[[gnu::always_inline]] inline Shape shape_of(const A* addresses, A offset, u32 size) {
  constexpr u32 width = sizeof(Row<A>) / sizeof(A);
  const A first = addresses[0] + offset;
  Row<A> expected{};
  for (u32 lane = 0; lane < width; ++lane) expected[lane] = lane;
  expected = expected * size + first;
  Row<A> spread{};
  Row<A> irregular{};
#pragma GCC unroll 8
  for (u32 lane = 0; lane < warp_size; lane += width, expected += width * size) {
    const Row<A> row = *reinterpret_cast<const Row<A>*>(addresses + lane) + offset;
    spread |= row ^ first;
    irregular |= row ^ expected;
  }
  const A misfit = ~A{page_mask} | (size - 1);
  if ((first & (size - 1)) != 0 || !is_zero<A>(spread & misfit)) return Shape::scattered;
  return is_zero<A>(spread) ? Shape::same : is_zero<A>(irregular) ? Shape::consecutive : Shape::near;
}

template <class A>
void survey(const Op* op, Warp& warp, const A* addresses, u32 size, Access access, Reach& reach) {
  Lanes<A> filled;
  if (warp.mask != all_lanes) {
    filled.fill(addresses[std::countr_zero(warp.mask)]);
    blend<sizeof(A)>(filled.data(), addresses, warp.mask);
    addresses = filled.data();
  }
  const auto offset = static_cast<A>(op->value);
  const Shape shape = shape_of(addresses, offset, size);
  if (shape == Shape::scattered) return;

  const Resolved target = resolve(warp, static_cast<const MemoryOperand*>(op->data)->space, A(addresses[0] + offset));
  const u32 start = target.address & page_mask;
  u32 highest = shape == Shape::consecutive ? start + (warp_size - 1) * size : start;
  if (shape == Shape::near) {
    for (u32 lane = 0; lane < warp_size; ++lane) {
      reach.offsets[lane] = (static_cast<u32>(addresses[lane]) + static_cast<u32>(offset)) & page_mask;
      highest = std::max(highest, reach.offsets[lane]);
    }
  }
  if (target.space == Space::global) {
    reach.base = warp.grid->memory.in_page(target.address - start, access);
  } else if (target.space == Space::shared) {
    if (target.address == start && highest + size <= warp.block->shared_size)
      reach.base = reinterpret_cast<char*>(warp.block->shared.data());
  } else if (shape == Shape::same) {
    reach.shape = Shape::local_word;
    reach.base = locate(warp, 0, Space::local, target.address, size, access).bytes;
    return;
  }
  if (reach.base == nullptr) return;
  reach.shape = shape;
  if (shape != Shape::near) reach.base += start;
}

[[gnu::always_inline]] inline void survey(const Op* op, Warp& warp, Ref base, u32 size, Access access, Reach& reach) {
  if (static_cast<const MemoryOperand*>(op->data)->wide)
    return survey(op, warp, warp.at<u64>(base), size, access, reach);
  survey(op, warp, warp.at<u32>(base), size, access, reach);
}

template <class T>
void load_local(const Warp& warp, Stored<T>* to, const char* word) {
  assign(warp, to, [=](u32 lane) -> Stored<T> {
    const char* const own = word + lane * sizeof(u32);
    if constexpr (sizeof(T) < 8) return stored(*reinterpret_cast<const T*>(own));
    return *reinterpret_cast<const u32*>(own) | u64{*reinterpret_cast<const u32*>(own + sizeof(Lanes<u32>))} << 32;
  });
}

template <class T>
void store_local(const Warp& warp, char* word, const Stored<T>* from) {
  if constexpr (sizeof(T) < 4) {
    for_each_lane(warp.mask, [=](u32 lane) { *reinterpret_cast<T*>(word + lane * sizeof(u32)) = from[lane]; });
  } else {
    for (u32 part = 0; part < sizeof(T) / 4; ++part)
      assign(warp, reinterpret_cast<u32*>(word) + part * warp_size,
             [=](u32 lane) -> u32 { return from[lane] >> part * 32; });
  }
}

// The operands are the `count` results, then the address.
template <class T>
const Op* load(const Op* op, Warp& warp) {
  const u32 count = op->count;
  Reach reach;
  survey(op, warp, op->refs[count], count * sizeof(T), readable, reach);
  if (reach.shape == Shape::scattered) {
    const auto& operand = *static_cast<const MemoryOperand*>(op->data);
    for_each_lane(warp.mask, [&](u32 lane) {
      const Place place = operand.locate(warp, op->refs[count], lane, count * sizeof(T), readable);
      for (u32 index = 0; index < count; ++index)
        warp.at<Stored<T>>(op->refs[index])[lane] = stored(place.get<T>(index * sizeof(T)));
    });
    return op + 1;
  }
  for (u32 index = 0; index < count; ++index) {
    Stored<T>* const to = warp.at<Stored<T>>(op->refs[index]);
    const char* const from = reach.base + index * sizeof(T);
    if (reach.shape == Shape::same) {
      assign(warp, to, [value = stored(*reinterpret_cast<const T*>(from))](u32) { return value; });
    } else if (reach.shape == Shape::local_word) {
      load_local<T>(warp, to, Place{reach.base, Space::local}.at(index * sizeof(T)));
    } else if (reach.shape == Shape::consecutive) {
      const auto* const row = reinterpret_cast<const T*>(from);
      if (count == 1) assign(warp, to, [=](u32 lane) { return stored(row[lane]); });
      if (count != 1) assign(warp, to, [=](size_t lane) { return stored(row[lane * count]); });
    } else {
      assign(warp, to, [&](u32 lane) { return stored(*reinterpret_cast<const T*>(from + reach.offsets[lane])); });
    }
  }
  return op + 1;
}

template <class T>
const Op* poll(const Op* op, Warp& warp) {
  const u32 lane = std::countr_zero(warp.mask);
  const u64 address = static_cast<const MemoryOperand*>(op->data)->address(warp, op->refs[op->count], lane);
  load<T>(op, warp);
  std::atomic_thread_fence(std::memory_order_acquire);
  warp.note_poll(op, address ^ std::rotl<u64>(warp.at<Stored<T>>(op->ref[0])[lane], 32));
  return op + 1;
}

// Other cores may poll it, so a vector of up to 16 bytes must appear at once.
template <class T, u32 count>
[[gnu::always_inline]] inline void store_elements(char* to, const std::array<const Stored<T>*, count>& from, u32 lane) {
  using Whole [[gnu::vector_size(count * sizeof(T))]] = T;
  [&]<size_t... index>(std::index_sequence<index...>) {
    *reinterpret_cast<Whole*>(to) = Whole{static_cast<T>(from[index][lane])...};
  }(std::make_index_sequence<count>());
}

// The operands are the `count` values, then the address.
template <class T, u32 count>
const Op* store(const Op* op, Warp& warp) {
  std::array<const Stored<T>*, count> from{};
  for (u32 index = 0; index < count; ++index) from[index] = warp.at<Stored<T>>(op->refs[index]);
  Reach reach;
  survey(op, warp, op->refs[count], count * sizeof(T), writable, reach);
  char* const base = reach.base;
  if (reach.shape == Shape::consecutive && count == 1) {
    std::copy_n(from[0], warp_size, reinterpret_cast<T*>(base));
  } else if (reach.shape == Shape::consecutive) {
    for (u32 lane = 0; lane < warp_size; ++lane) store_elements<T, count>(base + lane * count * sizeof(T), from, lane);
  } else if (reach.shape == Shape::same) {
    store_elements<T, count>(base, from, std::countr_zero(warp.mask));
  } else if (reach.shape == Shape::local_word) {
    for (u32 index = 0; index < count; ++index)
      store_local<T>(warp, Place{base, Space::local}.at(index * sizeof(T)), from[index]);
  } else if (reach.shape == Shape::near) {
    for_each_lane(warp.mask, [&](u32 lane) { store_elements<T, count>(base + reach.offsets[lane], from, lane); });
  } else {
    const auto& operand = *static_cast<const MemoryOperand*>(op->data);
    for_each_lane(warp.mask, [&](u32 lane) {
      const Place place = operand.locate(warp, op->refs[count], lane, count * sizeof(T), writable);
      if (place.space != Space::local) return store_elements<T, count>(place.bytes, from, lane);
      for (u32 index = 0; index < count; ++index) place.set<T>(from[index][lane], index * sizeof(T));
    });
  }
  return op + 1;
}

template <class T>
const Op* poll_vector(const Op* op, Warp& warp) {
  const auto& operand = *static_cast<const MemoryOperand*>(op->data);
  u64 seen = 0;
  for_each_lane(warp.mask, [&](u32 lane) {
    const Place place = operand.locate(warp, op->refs[op->count], lane, op->count * sizeof(T), readable);
    using Whole = u64 __attribute__((vector_size(16)));
    const bool at_once = place.space == Space::global;
    const char* const line = place.bytes - reinterpret_cast<uintptr_t>(place.bytes) % sizeof(Whole);
    Whole copy = at_once ? *reinterpret_cast<const volatile Whole*>(line) : Whole{};
    const Place source = at_once ? Place{reinterpret_cast<char*>(&copy) + (place.bytes - line), Space::global} : place;
    for (u32 index = 0; index < op->count; ++index)
      seen += warp.at<Stored<T>>(op->refs[index])[lane] = stored(source.get<T>(index * sizeof(T)));
    seen += reinterpret_cast<uintptr_t>(place.bytes);
  });
  warp.note_poll(op, seen);
  return op + 1;
}

char* frame_word(Warp& warp, const Op* op) {
  return Place{reinterpret_cast<char*>(warp.local.data()), Space::local}.at(warp.frame->local_base + op->value);
}

template <class T>
const Op* load_frame(const Op* op, Warp& warp) {
  load_local<T>(warp, warp.at<Stored<T>>(op->ref[0]), frame_word(warp, op));
  return op + 1;
}

template <class T>
const Op* store_frame(const Op* op, Warp& warp) {
  store_local<T>(warp, frame_word(warp, op), warp.at<Stored<T>>(op->ref[0]));
  return op + 1;
}

template <class T>
const Op* load_parameter(const Op* op, Warp& warp) {
  T value;
  std::memcpy(&value, warp.grid->launch.parameters.data() + op->value, sizeof value);
  assign(warp, warp.at<Stored<T>>(op->ref[0]), [=](u32) { return stored(value); });
  return op + 1;
}

const Op* run_fence(const Op* op, Warp&) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return op + 1;
}

Type element_type(Type type) { return type == Type::b128 ? Type::b64 : type; }

Values checked(Values elements) {
  if (!std::has_single_bit(elements.size()) || elements.size() > max_elements) throw Unsupported{};
  return elements;
}

// Whether the access is known to be aligned and inside the frame, or the kernel's parameters.
bool is_static(Decoder& d, const Address& address, u64 size) {
  const u64 limit = address.kind == Address::Base::frame ? d.local_bytes() : d.kernel().parameter_bytes;
  return address.kind != Address::Base::value && address.offset >= 0 && address.offset + size <= limit &&
         address.offset % size == 0;
}

// Whether it is the same bytes of constant memory each time, and they are there.
bool is_fixed_constant(Decoder& d, const Address& address, u64 size) {
  return d.form().space() == Space::constant && address.kind == Address::Base::value &&
         d.constant_of(address.base) == 0U && address.offset % size == 0 &&
         forever<AddressSpace>().in_page(address.offset, constant_bank) != nullptr;
}

void emit_access(Decoder& d, Handler handler, const Values& results, Values sources, const Address& address, u32 size,
                 bool polls) {
  const Address place = d.computed(address);
  const u32 count = results.size() + sources.size();
  sources.push_back(place.base);
  Op& op = d.emit(handler, results, sources);
  op.count = count;
  op.value = place.offset;
  const MemoryOperand* const operand = d.keep(MemoryOperand(d, place));
  op.data = operand;
  d.note_memory_use(operand, place.base, size, polls);
}

}  // namespace

bool take_ordering(Decoder& d) {
  const bool strong =
      d.take_any({".volatile", ".relaxed", ".acquire", ".release", ".acq_rel", ".cv", ".cg"}).has_value();
  d.ignore({".weak", ".mmio", ".cta", ".cluster", ".gpu", ".sys", ".L1::", ".L2::"});
  while (d.take_any({".ca", ".cs", ".lu", ".wb", ".wt", ".nc"})) continue;
  return strong;
}

void describe_ld(Decoder& d) {
  // The checking layer's own loads must not make a loop give way, nor keep it from doing so.
  const bool polls = take_ordering(d) && !d.is_added();
  d.take_any({".v2", ".v4", ".v8"});
  const Address address = d.address(d.operand(1), take_space(d));
  const Values results = checked(d.outs(d.operand(0), d.type()));
  const Type type = element_type(d.type());
  with_type<u8, s8, u16, s16, u32, u64>(
      ptx::size_of(type) < 4 && is_signed(type) ? type : as_unsigned(type), [&]<class T>(T) {
        if (!is_static(d, address, sizeof(T) * results.size())) {
          const bool as_one = results.size() > 1 && sizeof(T) * results.size() <= 16;
          emit_access(d,
                      !polls   ? load<T>
                      : as_one ? poll_vector<T>
                               : poll<T>,
                      results, {}, address, sizeof(T) * results.size(), polls);
          if (results.size() == 1 && !polls && is_fixed_constant(d, address, sizeof(T))) d.note_pure();
          return;
        }
        const Handler handler = address.kind == Address::Base::frame ? load_frame<T> : load_parameter<T>;
        for (size_t index = 0; index < results.size(); ++index) {
          d.emit(handler, {results[index]}).value = address.offset + index * sizeof(T);
          if (address.kind == Address::Base::parameters) d.note_pure();
        }
      });
}

void describe_st(Decoder& d) {
  take_ordering(d);
  d.take_any({".v2", ".v4", ".v8"});
  const Address address = d.address(d.operand(0), take_space(d));
  const Values values = checked(d.ins(d.operand(1), d.type()));
  with_type<u8, u16, u32, u64>(as_unsigned(element_type(d.type())), [&]<class T>(T) {
    constexpr std::array<Handler, 4> by_count{store<T, 1>, store<T, 2>, store<T, 4>, store<T, 8>};
    if (address.kind != Address::Base::frame || !is_static(d, address, sizeof(T) * values.size()))
      return emit_access(d, by_count[std::countr_zero(values.size())], {}, values, address, sizeof(T) * values.size(),
                         false);
    for (size_t index = 0; index < values.size(); ++index)
      d.emit(store_frame<T>, {}, {values[index]}).value = address.offset + index * sizeof(T);
  });
}

void emit_frame_load(Decoder& d, Value to, LocalSlot slot) {
  d.emit(d.is_wide(to) ? load_frame<u64> : load_frame<u32>, {to}).value = slot.offset;
}

void emit_frame_store(Decoder& d, LocalSlot slot, Value from) {
  d.emit(d.is_wide(from) ? store_frame<u64> : store_frame<u32>, {}, {from}).value = slot.offset;
}

// A block and its cluster run on one core, so only a wider fence has work to do.
void describe_fence(Decoder& d) {
  if (d.take_any({".gl", ".gpu", ".sys"})) d.emit(run_fence);
  d.ignore({"."});
}

void describe_hint(Decoder& d) { d.ignore({"."}); }

void describe_createpolicy(Decoder& d) {
  d.ignore({"."});
  d.move(d.out(0, Type::b64), d.constant(0, Type::b64));
}

}  // namespace cuwhy::cpu
