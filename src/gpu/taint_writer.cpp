// A taint does not say which bits are unset. Where an instruction joins bits, its result is tainted in part; where one
// picks bits from such a value, the taint ends. Arithmetic spreads any unset bit over the whole result.
#include "gpu/taint_writer.h"

#include <algorithm>

#include "gpu/watch.h"

namespace cuwhy::gpu {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

enum class Mixing { copies, picks, joins, spreads };

Mixing mixing_of(const Instruction& instruction) {
  const ptx::Form& form = *instruction.form;
  const auto is_vector = [](const Operand& operand) { return operand.kind == Operand::Kind::vector; };
  const bool is_packed = std::ranges::any_of(
      form.modifiers, [](std::string_view modifier) { return modifier.ends_with("x2") || modifier.ends_with("x4"); });
  switch (form.opcode) {
    case Opcode::mov:
      return is_vector(instruction.operands[1])   ? Mixing::joins
             : is_vector(instruction.operands[0]) ? Mixing::picks
                                                  : Mixing::copies;
    case Opcode::cvt: return is_packed || form.has(".pack") ? Mixing::joins : Mixing::picks;
    case Opcode::shl:
      // By less than a byte, it is a multiplication.
      return plan::is_integer(instruction.operands[2]) && instruction.operands[2].value < 8 ? Mixing::spreads
                                                                                            : Mixing::picks;
    case Opcode::shr:
    case Opcode::bfe: return Mixing::picks;
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::lop3:
    case Opcode::bfi:
    case Opcode::prmt:
    case Opcode::shf: return Mixing::joins;
    default: return is_packed ? Mixing::copies : Mixing::spreads;
  }
}

std::span<const Operand> elements_of(const Operand& operand) {
  return operand.kind == Operand::Kind::vector ? operand.items : std::span(&operand, 1);
}

Value or_zero(const Value& value) { return value.empty() ? "0" : value; }

}  // namespace

void TaintWriter::enter(const Value& of_unset) {
  for (plan::Register reg = 0; reg < tracking_.may_be_tainted.size(); reg++)
    if (tracking_.may_be_tainted[reg])
      taints_[reg] =
          out_.compute(Type::b32, "mov.b32", std::ranges::binary_search(tracking_.maybe_unset, reg) ? of_unset : "0");
}

Value TaintWriter::of(const Operand& operand) const {
  const auto found = plan::is_register(operand) ? taints_.find(operand.index) : taints_.end();
  return found == taints_.end() ? "" : found->second;
}

Value TaintWriter::highest(const Value& a, const Value& b) {
  return a.empty() ? b : b.empty() ? a : out_.compute(Type::b32, "max.u32", a, b);
}

Value TaintWriter::chosen(const Value& predicate, const Value& if_true, const Value& if_false) {
  if (if_true.empty() && if_false.empty()) return "";
  return out_.compute(Type::b32, "selp.b32", or_zero(if_true), or_zero(if_false), predicate);
}

// `taint_in_part` is the sign bit.
Value TaintWriter::whole(const Value& taint) { return out_.compute(Type::b32, "max.s32", taint, 0); }

Value TaintWriter::in_part(const Value& taint) {
  return chosen(out_.compute(Type::pred, "setp.gt.s32", taint, 0),
                out_.compute(Type::b32, "or.b32", taint, taint_in_part), "");
}

// `i < n && flags[i]` is often evaluated whole: a side that is set and decides makes the other harmless.
Value TaintWriter::of_logic(const Instruction& instruction) {
  Value result;
  for (const int side : {1, 2}) {
    const Operand &own = instruction.operands[side], &other = instruction.operands[3 - side];
    if (of(own).empty() || !plan::is_register(other)) continue;
    Value leaves_open = out_.holds(other, instruction.form->opcode == Opcode::and_);
    if (!of(other).empty()) leaves_open = out_.compute(Type::pred, "setp.ne.or.u32", of(other), 0, leaves_open);
    result = highest(result, chosen(leaves_open, of(own), ""));
  }
  return result;
}

// Lanes may meet at different shuffles, so each has this companion. An absent lane gives any value at all.
Value TaintWriter::of_shuffle(const Instruction& instruction) {
  const Value sent = or_zero(of(instruction.operands[1])), mask = out_.value(instruction.operands[4]);
  const Value result = out_.compute(Type::b32, "mov.b32", 0);
  out_.only_if(out_.guard_of(instruction), [&] {
    const Value any =
        out_.compute(Type::pred, "vote.sync.any.pred", out_.compute(Type::pred, "setp.ne.u32", sent, 0), mask);
    out_.only_if(any, [&] {
      out_.line("{} {}, {}, {}, {}, {};", instruction.form->mnemonic, result, sent, out_.value(instruction.operands[2]),
                out_.value(instruction.operands[3]), mask);
    });
  });
  return result;
}

Value TaintWriter::of_result(const Instruction& instruction) {
  const Opcode opcode = instruction.form->opcode;
  const std::span<const Operand> operands = instruction.operands;
  if (opcode == Opcode::selp && plan::is_register(operands[3]))
    return highest(chosen(out_.holds(operands[3]), of(operands[1]), of(operands[2])), of(operands[3]));
  if ((opcode == Opcode::and_ || opcode == Opcode::or_) && instruction.form->type() == Type::pred)
    return of_logic(instruction);
  Value taint;
  for (const Operand& operand : operands.subspan(1))
    plan::for_each_part(operand, [&](const Operand& part) { taint = highest(taint, of(part)); });
  if (taint.empty()) return taint;
  switch (mixing_of(instruction)) {
    case Mixing::copies: return taint;
    case Mixing::picks: return whole(taint);
    case Mixing::joins: return in_part(taint);
    default: return out_.compute(Type::b32, "and.b32", taint, taint_origin);
  }
}

void TaintWriter::assign(const Instruction& instruction, const Operand& destination, const Value& taint) {
  plan::for_each_part(destination, [&](const Operand& part) {
    if (!of(part).empty()) out_.line("{}mov.b32 {}, {};", out_.guard_prefix(instruction), of(part), or_zero(taint));
  });
}

void TaintWriter::propagate(const Instruction& instruction) {
  if (!writes_first_operand(instruction)) return;
  const Operand& destination = instruction.operands[0];
  if (!plan::carries_taint(instruction)) {
    assign(instruction, destination, "");
  } else if (instruction.form->opcode == Opcode::shfl) {
    const Value taint = of_shuffle(instruction);
    assign(instruction, destination, "");
    assign(instruction, destination.kind == Operand::Kind::pair ? destination.items[0] : destination, taint);
  } else {
    assign(instruction, destination, of_result(instruction));
  }
}

void TaintWriter::load(const Instruction& instruction, const TaintedBytes& loaded, uint32_t width) {
  const std::span<const Operand> elements = elements_of(instruction.operands[0]);
  const uint32_t size = width / elements.size(), all = (1ULL << size) - 1;
  const Value partly = out_.compute(Type::b32, "or.b32", loaded.taint, taint_in_part);
  for (uint32_t index = 0; index < elements.size(); index++) {
    const uint32_t own = all << index * size;
    const Value unset = out_.compute(Type::b32, "and.b32", loaded.unset, own);
    assign(instruction, elements[index],
           chosen(out_.compute(Type::pred, "setp.eq.u32", unset, own), loaded.taint,
                  chosen(out_.compute(Type::pred, "setp.ne.u32", unset, 0), partly, "")));
  }
}

TaintedBytes TaintWriter::of_stored(const Operand& data, uint32_t width) {
  const std::span<const Operand> elements = elements_of(data);
  const uint32_t size = width / elements.size(), all = (1ULL << size) - 1;
  TaintedBytes stored;
  for (uint32_t index = 0; index < elements.size(); index++) {
    if (of(elements[index]).empty()) continue;
    const Value taint = whole(of(elements[index]));
    const Value unset =
        chosen(out_.compute(Type::pred, "setp.ne.u32", taint, 0), fmt::to_string(all << index * size), "");
    stored = {highest(stored.taint, taint),
              stored.unset.empty() ? unset : out_.compute(Type::b32, "or.b32", stored.unset, unset)};
  }
  if (!stored.taint.empty() && elements.size() > 1)
    stored.taint = chosen(out_.compute(Type::pred, "setp.eq.u32", stored.unset, (1ULL << width) - 1), stored.taint,
                          in_part(stored.taint));
  return stored;
}

}  // namespace cuwhy::gpu
