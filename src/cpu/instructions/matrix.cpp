// mma, wmma and the instructions that move their fragments.
//
// All fragments follow one rule. The matrix is cut into tiles of 8 lines, and lane l holds, of each tile, a run of
// neighbours in line l / 4. Tiles follow each other down the rows first.
#include <algorithm>
#include <charconv>

#include "cpu/instructions/access.h"
#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

constexpr u32 max_cells = 1024;
enum class Role { a, b, accumulator };

struct Shape {
  u32 m = 0, n = 0, k = 0;
};

struct Element {
  Type type = Type::none;
  u32 bits = 0;
};

struct Fragment {
  Fragment(Role role, const Shape& shape, Element of, size_t register_count)
      : element(of),
        rows(role == Role::b ? shape.k : shape.m),
        columns(role == Role::a ? shape.k : shape.n),
        per_register(std::max(1U, 32 / of.bits)),
        registers(register_count),
        distinct(rows * columns / warp_size / per_register) {
    if (rows * columns > max_cells || distinct == 0 || registers == 0 || registers % distinct != 0) throw Unsupported{};
    const u32 run = role == Role::accumulator ? 2 : per_register;
    const u32 tile_rows = role == Role::b ? 4 * run : 8;
    if (rows % tile_rows != 0) throw Unsupported{};
    for (u32 index = 0; index < distinct * per_register; ++index) {
      const u32 top = index / run % (rows / tile_rows) * tile_rows;
      const u32 left = index / run / (rows / tile_rows) * (role == Role::b ? 8 : 4 * run);
      Lanes<u32>& cell = cells.emplace_back();
      for (u32 lane = 0; lane < warp_size; ++lane) {
        const u32 along = lane % 4 * run + index % run;
        cell[lane] =
            role == Role::b ? (top + along) * columns + left + lane / 4 : (top + lane / 4) * columns + left + along;
      }
    }
  }

  Element element;
  u32 rows, columns, per_register;
  u32 registers, distinct;        // wmma holds some fragments twice over
  std::vector<Lanes<u32>> cells;  // for each element of a lane, its row-major place in the matrix
};

// Matrices hold the bits of their elements, in `Bits`.
template <class Bits>
void unpack(const Fragment& fragment, const Warp& warp, const Ref* registers, Bits* matrix) {
  const Bits mask = ~Bits{0} >> (8 * sizeof(Bits) - fragment.element.bits);
  for (u32 index = 0; index < fragment.cells.size(); ++index) {
    const Bits* const from = warp.at<Bits>(registers[index / fragment.per_register]);
    const u32 shift = index % fragment.per_register * fragment.element.bits;
    for (u32 lane = 0; lane < warp_size; ++lane) matrix[fragment.cells[index][lane]] = from[lane] >> shift & mask;
  }
}

template <class Bits>
void pack(const Fragment& fragment, const Warp& warp, const Ref* registers, const Bits* matrix) {
  for (u32 number = 0; number < fragment.registers; ++number) {
    Lanes<Bits> packed{};
    for (u32 part = 0; part < fragment.per_register; ++part) {
      const Lanes<u32>& cell = fragment.cells[number % fragment.distinct * fragment.per_register + part];
      for (u32 lane = 0; lane < warp_size; ++lane) packed[lane] |= matrix[cell[lane]] << part * fragment.element.bits;
    }
    assign(warp, warp.at<Bits>(registers[number]), [&](u32 lane) { return packed[lane]; });
  }
}

template <class Bits, class Convert>
void convert_all(const Fragment& fragment, Bits* matrix, Convert convert) {
  for (Bits* const end = matrix + fragment.rows * fragment.columns; matrix != end; matrix += warp_size)
    for (u32 index = 0; index < warp_size; ++index) matrix[index] = std::bit_cast<Bits>(convert(matrix[index]));
}

// To the bits of a float or of a 32-bit integer.
void widen(const Fragment& fragment, u32* matrix) {
  const auto [type, bits] = fragment.element;
  if (type == Type::f16) return convert_all(fragment, matrix, [](u32 x) { return from_half(x); });
  if (type == Type::bf16) return convert_all(fragment, matrix, [](u32 x) { return x << 16; });
  if (type == Type::tf32) return convert_all(fragment, matrix, [](u32 x) { return x & 0xffffe000; });
  if (is_signed(type))
    return convert_all(fragment, matrix, [spare = 32 - bits](u32 x) { return static_cast<s32>(x << spare) >> spare; });
  if (type == Type::e4m3 || type == Type::e5m2)
    convert_all(fragment, matrix, [&format = format_of(type)](u32 x) { return static_cast<float>(format.decode(x)); });
}

struct Product {
  Shape shape;
  Fragment d, a, b, c;
  bool saturate;
};

// c += a * b, eight columns at a time.
template <class T, class Sum>
void multiply(const Product& product, const T* a, const T* b, T* c) {
  const auto [m, n, k] = product.shape;
  for (u32 left = 0; left < n; left += 8) {
    for (u32 top = 0; top < m; top += 8) {
      std::array<std::array<Sum, 8>, 8> sums;
      for (u32 row = 0; row < 8; ++row) std::copy_n(c + (top + row) * n + left, 8, sums[row].begin());
      for (u32 inner = 0; inner < k; ++inner) {
        for (u32 row = 0; row < 8; ++row) {
          const T factor = a[(top + row) * k + inner];
          for (u32 column = 0; column < 8; ++column) {
            const T other = b[inner * n + left + column];
            if constexpr (std::is_integral_v<T>) {
              sums[row][column] += factor * other;
            } else {
              sums[row][column] = std::fma(factor, other, sums[row][column]);
            }
          }
        }
      }
      for (u32 row = 0; row < 8; ++row) {
        std::ranges::transform(sums[row], c + (top + row) * n + left, [&](Sum sum) {
          if constexpr (std::is_integral_v<T>)
            return static_cast<T>(product.saturate ? std::clamp<Sum>(sum, INT32_MIN, INT32_MAX) : sum);
          else
            return canonical(sum);
        });
      }
    }
  }
}

template <class T, class Sum>
const Op* run_product(const Op* op, Warp& warp) {
  using Bits = std::conditional_t<sizeof(T) == 8, u64, u32>;
  const auto& product = *static_cast<const Product*>(op->data);
  std::array<std::array<Bits, max_cells>, 3> matrices;
  const Ref* registers = op->refs + product.d.registers;
  for (u32 index = 0; const Fragment* fragment : {&product.a, &product.b, &product.c}) {
    unpack(*fragment, warp, registers, matrices[index].data());
    if constexpr (sizeof(T) == 4) widen(*fragment, matrices[index].data());
    registers += fragment->registers;
    ++index;
  }
  const auto numbers = [&](u32 index) { return reinterpret_cast<T*>(matrices[index].data()); };
  multiply<T, Sum>(product, numbers(0), numbers(1), numbers(2));
  if constexpr (std::is_same_v<T, float>) {
    if (product.d.element.type == Type::f16)
      convert_all(product.d, matrices[2].data(), [](u32 x) { return nearest_half(std::bit_cast<float>(x)); });
  }
  pack(product.d, warp, op->refs, matrices[2].data());
  return op + 1;
}

Shape take_shape(Decoder& d) {
  for (const std::string_view modifier : d.form().modifiers) {
    Shape shape;
    const char* next = modifier.data() + 1;
    for (u32* size : {&shape.m, &shape.n, &shape.k})
      if (next < modifier.end()) next = std::from_chars(next + 1, modifier.end(), *size).ptr;
    if (modifier.starts_with(".m") && shape.k != 0 && shape.m % 8 == 0 && shape.n % 8 == 0 && d.take(modifier))
      return shape;
  }
  throw Unsupported{};
}

void describe_product(Decoder& d) {
  const Shape shape = take_shape(d);
  std::vector<Element> types;
  for (const Type type : d.form().types) {
    if (type > Type::e5m2 && type != Type::u4 && type != Type::s4) throw Unsupported{};
    types.push_back({type, bits_in(type)});
  }
  if (types.size() == 2) types.insert(types.begin() + 1, 2, {Type::f16, 16});
  if (types.size() != 4 ||
      std::ranges::any_of(types, [&](Element e) { return (e.bits == 64) != (types[0].bits == 64); }))
    throw Unsupported{};
  d.take(".rn");
  const Values results = d.outs(d.operand(0), types[0].type);
  Values sources;
  const auto fragment = [&](Role role, size_t index) {
    const Values registers = d.ins(d.operand(index), types[index].type);
    sources.insert(sources.end(), registers.begin(), registers.end());
    return Fragment(role, shape, types[index], registers.size());
  };
  const Product product{shape,
                        {Role::accumulator, shape, types[0], results.size()},
                        fragment(Role::a, 1),
                        fragment(Role::b, 2),
                        fragment(Role::accumulator, 3),
                        d.take(".satfinite")};
  const Handler handler = types[0].type == Type::s32   ? run_product<s32, s64>
                          : types[0].type == Type::f64 ? run_product<double, double>
                                                       : run_product<float, float>;
  d.emit(handler, results, sources).data = d.keep(product);
}

struct Transfer {
  Fragment fragment;
  MemoryOperand memory;
  bool by_column, stores;
};

// The operands are the fragment, its address, and the distance between its lines in elements.
template <class T>
const Op* run_transfer(const Op* op, Warp& warp) {
  const auto& [fragment, memory, by_column, stores] = *static_cast<const Transfer*>(op->data);
  const u32 lane = std::countr_zero(warp.mask);
  const u32 length = by_column ? fragment.rows : fragment.columns;
  const u32 step = by_column ? fragment.columns : 1;
  std::array<Stored<T>, max_cells> matrix;
  if (stores) unpack(fragment, warp, op->refs, matrix.data());
  u64 address = memory.address(warp, op->refs[fragment.registers], lane);
  for (u32 line = 0; line < (by_column ? fragment.columns : fragment.rows); ++line) {
    const Access access = stores ? writable : readable;
    const Place place = locate(warp, lane, memory.space, address, sizeof(T), access);
    locate(warp, lane, memory.space, address + (length - 1) * sizeof(T), sizeof(T), access);
    if (place.space == Space::local) throw Fault{CUDA_ERROR_INVALID_ADDRESS_SPACE};
    T* const elements = reinterpret_cast<T*>(place.bytes);
    Stored<T>* const cells = matrix.data() + line * (by_column ? 1 : fragment.columns);
    for (u32 index = 0; stores && index < length; ++index) elements[index] = cells[index * step];
    for (u32 index = 0; !stores && index < length; ++index) cells[index * step] = elements[index];
    address += u64{warp.at<u32>(op->refs[fragment.registers + 1])[lane]} * sizeof(T);
  }
  if (!stores) pack(fragment, warp, op->refs, matrix.data());
  return op + 1;
}

void describe_transfer(Decoder& d, bool stores) {
  const auto role = static_cast<Role>(std::min(2U, d.take_one({".a", ".b", ".c", ".d"})));
  const bool by_column = d.take_one({".row", ".col"}) == 1;
  const Type bits = as_unsigned(d.type());
  if (bits_in(d.type()) < 8) throw Unsupported{};
  Values registers = stores ? d.ins(d.operand(1), d.type()) : d.outs(d.operand(0), d.type());
  const Fragment fragment(role, take_shape(d), {d.type(), 8 * ptx::size_of(bits)}, registers.size());
  const Address address = d.computed(d.address(d.operand(stores ? 0 : 1), take_space(d)));
  Values sources = stores ? std::exchange(registers, {}) : Values{};
  sources.push_back(address.base);
  sources.push_back(d.operand_count() > 2 ? d.in(2, Type::u32)
                                          : d.constant(by_column ? fragment.rows : fragment.columns));
  with_type<u8, u16, u32, u64>(bits, [&]<class T>(T) {
    d.emit(run_transfer<T>, registers, sources).data = d.keep(Transfer{fragment, {d, address}, by_column, stores});
  });
}

// An 8 by 8 matrix of 16-bit elements is one register: its rows lie one after another.
void transpose(Lanes<u32>& tile) {
  auto* const cells = reinterpret_cast<u16*>(tile.data());
  for (u32 row = 0; row < 8; ++row)
    for (u32 column = 0; column < row; ++column) std::swap(cells[row * 8 + column], cells[column * 8 + row]);
}

// The operands are `count` tiles, then the address that each lane gives for one row. `value` says whether to transpose.
template <bool stores>
const Op* run_tiles(const Op* op, Warp& warp) {
  constexpr u32 row_size = 16;
  const auto& memory = *static_cast<const MemoryOperand*>(op->data);
  std::array<char*, warp_size> rows{};
  for (u32 lane = 0; lane < 8 * op->count; ++lane) {
    const Place place = memory.locate(warp, op->refs[op->count], lane, row_size, readable);
    if (place.space != Space::shared) throw Fault{CUDA_ERROR_INVALID_ADDRESS_SPACE};
    rows[lane] = place.bytes;
  }
  for (u32 number = 0; number < op->count; ++number) {
    Lanes<u32> tile = *warp.at<Lanes<u32>>(op->refs[number]);
    for (u32 row = 0; !stores && row < 8; ++row) std::memcpy(&tile[row * 4], rows[number * 8 + row], row_size);
    if (op->value != 0) transpose(tile);
    for (u32 row = 0; stores && row < 8; ++row) std::memcpy(rows[number * 8 + row], &tile[row * 4], row_size);
    if (!stores) assign(warp, warp.at<u32>(op->refs[number]), [&](u32 lane) { return tile[lane]; });
  }
  return op + 1;
}

const Op* run_movmatrix(const Op* op, Warp& warp) {
  Lanes<u32> tile = *warp.at<Lanes<u32>>(op->ref[1]);
  transpose(tile);
  assign(warp, warp.at<u32>(op->ref[0]), [&](u32 lane) { return tile[lane]; });
  return op + 1;
}

}  // namespace

void describe_mma(Decoder& d) {
  emit_convergence(d);
  if (!d.take(".row") || !d.take(".col")) throw Unsupported{};
  describe_product(d);
}

void describe_wmma(Decoder& d) {
  emit_convergence(d);
  const u32 kind = d.take_one({".load", ".store", ".mma"});
  if (kind != 2) return describe_transfer(d, kind == 1);
  d.ignore({".row", ".col"});
  describe_product(d);
}

void describe_tiles(Decoder& d) {
  emit_convergence(d);
  d.take_one({".m8n8"});
  const bool transposed = d.take(".trans");
  if (d.opcode() == ptx::Opcode::movmatrix)
    return void(d.emit(run_movmatrix, {d.out(0, Type::b32)}, {d.in(1, Type::b32)}));
  const bool stores = d.opcode() == ptx::Opcode::stmatrix;
  const u32 count = 1U << d.take_one({".x1", ".x2", ".x4"});
  const Address address = d.computed(d.address(d.operand(stores ? 0 : 1), take_space(d)));
  Values tiles = stores ? d.ins(d.operand(1), Type::b32) : d.outs(d.operand(0), Type::b32);
  if (tiles.size() != count) throw Unsupported{};
  Values sources = stores ? std::exchange(tiles, {}) : Values{};
  sources.push_back(address.base);
  Op& op = d.emit(stores ? run_tiles<true> : run_tiles<false>, tiles, sources);
  op.count = count;
  op.value = transposed ? 1 : 0;
  op.data = d.keep(MemoryOperand(d, address));
}

}  // namespace cuwhy::cpu
