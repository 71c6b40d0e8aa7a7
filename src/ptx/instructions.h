// The instruction table: what the parser, the validator, the check plan and the CPU device know of each opcode.
#pragma once

#include <cstdint>
#include <string_view>

namespace cuwhy::ptx {

struct Instruction;

// What an instruction does beyond computing its destination from its operands.
enum class Effect : uint8_t {
  none,        // it may be moved or repeated freely
  load,        // ld, ldu
  store,       // st
  atomic,      // atom, red
  memory,      // any other that reads or writes through an address: cp, ldmatrix, mbarrier, prefetch, tex, sust, ...
  collective,  // threads take part together: bar, shfl, vote, mma, activemask, ...
  ordered,     // it keeps its place: fences, the carry flag, nanosleep, alloca, ...
  branch,      // bra, brx
  call,
  leave,  // ret, exit, trap
};

// One for each first word of a mnemonic. Those that C++ reserves end in an underscore: and_, or_, xor_, not_.
enum class Opcode : uint16_t {
  unknown,
#define OPCODE(id, word, effect, writes) id,
#include "ptx/instructions.def"
};

std::string_view name_of(Opcode opcode);
Opcode opcode_named(std::string_view word);

// Takes modifiers and operands into account: `add.cc` and a read of %clock are `ordered`, `st.bulk` is `memory`.
Effect effect_of(const Instruction& instruction);

// Whether the first operand is a destination: a register, or a vector, pair or list of them. A call's list may also
// hold .param variables.
bool writes_first_operand(const Instruction& instruction);

// How many leading operands are destinations. Only tcgen05.ld.red has two.
uint32_t destination_count(const Instruction& instruction);

// Whether the destination is read as well, as the accumulators of wgmma.mma_async are.
bool reads_first_operand(const Instruction& instruction);

}  // namespace cuwhy::ptx
