// Ops before their operands have places.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/engine/warp.h"

namespace cuwhy::cpu {

// A register of the function, a temporary or a constant: an index into Drafts::values.
struct Value {
  u32 id = 0;
};

struct ValueInfo {
  bool wide = false;       // 64 bits a lane
  bool temporary = false;  // it does not outlive its instruction
  bool invariant = false;  // it is the same throughout a launch
  std::optional<u64> constant;
  std::optional<u32> register_number;
};

struct Draft {
  Op op;
  std::vector<Value> operands;  // results first
  u32 results = 0;
  bool guarded = false;
  bool pure = false;       // its one result follows from its sources and the launch, and it cannot fail
  bool copies = false;     // that result is its source
  bool may_pause = false;  // other lanes or warps may run before its instruction is done
  bool falls_through = true;
  std::optional<u32> target;  // a label
  MemoryUse memory_use;       // its `base` is a Value's id

  std::span<const Value> sources() const { return std::span(operands).subspan(results); }
};

struct Drafts {
  std::vector<Draft> ops, invariant_ops;
  std::vector<ValueInfo> values;
  std::vector<u32> labels;  // the op that each one stands before
};

// Whether each op begins a basic block.
std::vector<bool> find_leaders(const Drafts& drafts);

// Drops what nobody reads and needless copies. What a kernel would compute alike in every warp goes to `invariant_ops`.
void simplify(Drafts& drafts, bool is_kernel);

// Gives every operand its place and every branch its distance. nvcc uses each register once, so values whose lives do
// not overlap share a place: that keeps a block's registers in the core's cache.
void assemble(const Drafts& drafts, Routine& routine);

}  // namespace cuwhy::cpu
