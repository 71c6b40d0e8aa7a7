#include "plan/access.h"

#include <algorithm>
#include <charconv>

namespace cuwhy::plan {
namespace {

using facts::Direction;
using ptx::Form;
using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Space;

constexpr uint32_t warp_size = 32;

bool is_address(const Operand& operand) { return operand.kind == Operand::Kind::address; }

Access through(const Operand& address, Space space, Direction direction, uint32_t width) {
  return {.base = address.items.empty() ? nullptr : address.items.data(),
          .offset = address.value,
          .space = space,
          .direction = direction,
          .width = width,
          .alignment = width};
}

Access through_first_address(const Instruction& instruction, Direction direction, uint32_t width) {
  return through(*std::ranges::find_if(instruction.operands, is_address), instruction.form->space(), direction, width);
}

Access scalar_or_vector(const Instruction& instruction, Direction direction) {
  return through_first_address(instruction, direction, size_of(instruction.form->type()) * instruction.form->vector);
}

// cp.async.ca.shared.global [to], [from], bytes {, source-bytes | ignore-source} {, cache-policy}
std::vector<Access> asynchronous_copy(const ptx::Function& function, const Instruction& copy) {
  const auto width = static_cast<uint32_t>(copy.operands[2].value);
  Access source = through(copy.operands[1], Space::global, Direction::read, width);
  if (copy.operands.size() > (copy.form->has(".L2::cache_hint") ? 4U : 3U)) {
    const Operand& limit = copy.operands[3];
    const bool is_predicate = is_register(limit) && function.declaration_of(limit.index).type == ptx::Type::pred;
    if (is_predicate) source.skip_if = &limit;
    if (!is_predicate && !(is_integer(limit) && limit.value == width)) source.actual_width = &limit;
  }
  return {source, through(copy.operands[0], Space::shared, Direction::write, width)};
}

// ldmatrix and stmatrix: eight lanes for each matrix give a row of 16 bytes.
Access matrix_rows(const Instruction& instruction, Direction direction) {
  Access access = through_first_address(instruction, direction, 16);
  access.warp_lanes = instruction.form->has(".x1") ? 8 : instruction.form->has(".x2") ? 16 : warp_size;
  return access;
}

uint32_t dimension(const Form& form, char letter) {
  const auto shape =
      *std::ranges::find_if(form.modifiers, [](std::string_view word) { return word.starts_with(".m"); });
  uint32_t value = 0;
  std::from_chars(shape.data() + shape.find(letter) + 1, shape.data() + shape.size(), value);
  return value;
}

// wmma.load.a is m by k, .b is k by n, and the accumulator is m by n.
Access matrix_tile(const Instruction& instruction) {
  const Form& form = *instruction.form;
  uint32_t rows = dimension(form, form.has(".b") ? 'k' : 'm'), columns = dimension(form, form.has(".a") ? 'k' : 'n');
  if (form.has(".col")) std::swap(rows, columns);
  const uint32_t bits = form.has(".b1") ? 1 : form.has(".s4") || form.has(".u4") ? 4 : 8 * size_of(form.type());
  Access access =
      through_first_address(instruction, form.has(".load") ? Direction::read : Direction::write, columns * bits / 8);
  access.alignment = std::max(bits / 8, 4U);
  access.warp_lanes = warp_size;
  if (instruction.operands.size() < 3) {
    access.width *= rows;
  } else {
    access.rows = rows;
    access.element_bits = bits;
    access.stride = &instruction.operands[2];
  }
  return access;
}

std::vector<Access> described(const ptx::Function& function, const Instruction& instruction) {
  const Form& form = *instruction.form;
  if (std::ranges::none_of(instruction.operands, is_address)) return {};
  if (form.space() == Space::param || form.space() == Space::shared_cluster) return {};
  switch (effect_of(instruction)) {
    case ptx::Effect::load: return {scalar_or_vector(instruction, Direction::read)};
    case ptx::Effect::store: return {scalar_or_vector(instruction, Direction::write)};
    case ptx::Effect::atomic: return {scalar_or_vector(instruction, Direction::update)};
    default: break;
  }
  if (form.opcode == Opcode::cp && (form.has(".ca") || form.has(".cg")))
    return asynchronous_copy(function, instruction);
  if (form.opcode == Opcode::ldmatrix && form.has(".m8n8")) return {matrix_rows(instruction, Direction::read)};
  if (form.opcode == Opcode::stmatrix && form.has(".m8n8")) return {matrix_rows(instruction, Direction::write)};
  if (form.opcode == Opcode::wmma) return {matrix_tile(instruction)};
  return {};
}

}  // namespace

std::vector<Access> accesses_of(const ptx::Function& function, const Instruction& instruction) {
  std::vector<Access> accesses = described(function, instruction);
  std::erase_if(accesses,
                [](const Access& access) { return access.width == 0 || (access.base && !access.base->items.empty()); });
  return accesses;
}

bool has_untested_access(const ptx::Function& function, const Instruction& instruction) {
  // Hints cannot fault, and the hardware bounds textures and surfaces by itself.
  constexpr std::array harmless = {Opcode::prefetch, Opcode::prefetchu, Opcode::applypriority, Opcode::createpolicy,
                                   Opcode::fence,    Opcode::tex,       Opcode::tld4,          Opcode::txq,
                                   Opcode::suld,     Opcode::sust,      Opcode::sured,         Opcode::suq};
  return std::ranges::any_of(instruction.operands, is_address) && instruction.form->space() != Space::param &&
         std::ranges::find(harmless, instruction.form->opcode) == harmless.end() &&
         accesses_of(function, instruction).empty();
}

}  // namespace cuwhy::plan
