// What each family of instructions offers the decoder and the other families.
#pragma once

#include "cpu/engine/decoder.h"

namespace cuwhy::cpu {

#define INSTRUCTION(opcode, function, note) void function(Decoder& d);
#include "cpu/instructions/instructions.def"
#undef INSTRUCTION

// The forms of add, mul, min and the like for 16-bit floats.
void describe_half(Decoder& d);

Value read_special_register(Decoder& d, std::string_view name);

// Between a register and this call's local memory.
void emit_frame_load(Decoder& d, Value to, LocalSlot slot);
void emit_frame_store(Decoder& d, LocalSlot slot, Value from);

void emit_return(Decoder& d);
const Op* run_jump(const Op* op, Warp& warp);
const Op* run_branch(const Op* op, Warp& warp);

// Makes the whole warp meet here, for an `.aligned` instruction.
void emit_convergence(Decoder& d);

// The places of a call's arguments and results, in the caller's frame.
struct CallSite {
  std::vector<LocalSlot> arguments, results;
  u32 function = 0;
};

// What runs a function that the system provides, such as vprintf; null for any other. Its op's data is a CallSite.
Handler system_call(std::string_view name, const CallSite& site);

}  // namespace cuwhy::cpu
