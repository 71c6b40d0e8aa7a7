// Ops before their operands have places.
#pragma once

#include <optional>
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
  std::optional<u64> constant;
};

struct Draft {
  Op op;
  std::vector<Value> operands;  // results first
  u32 results = 0;
  bool guarded = false;
  bool falls_through = true;
  std::optional<u32> target;  // a label
};

struct Drafts {
  std::vector<Draft> ops;
  std::vector<ValueInfo> values;
  std::vector<u32> labels;  // the op that each one stands before
};

// Gives every operand its place and every branch its distance. nvcc uses each register once, so values whose lives do
// not overlap share a place: that keeps a block's registers in the core's cache.
void assemble(const Drafts& drafts, Routine& routine);

}  // namespace cuwhy::cpu
