// Takes work out of a routine before its ops get their places.
#include <algorithm>
#include <numeric>

#include "cpu/engine/drafts.h"

namespace cuwhy::cpu {
namespace {

// Each takes a place of its own, so more would crowd the cache.
constexpr size_t most_invariants = 256;

// Gives each write of a register a value of its own, where no basic block reads what another has left in it.
void split_local_registers(Drafts& drafts) {
  std::vector<u32> set_in(drafts.values.size());
  std::vector<bool> is_inherited(drafts.values.size());
  const std::vector<bool> leaders = find_leaders(drafts);
  for (u32 index = 0, block = 0; index < drafts.ops.size(); ++index) {
    const Draft& draft = drafts.ops[index];
    block += leaders[index] ? 1 : 0;
    for (const Value source : draft.sources())
      if (set_in[source.id] != block) is_inherited[source.id] = true;
    for (u32 result = 0; result < draft.results && !draft.guarded; ++result) set_in[draft.operands[result].id] = block;
  }
  std::vector<u32> current(drafts.values.size());
  std::iota(current.begin(), current.end(), 0);
  for (Draft& draft : drafts.ops) {
    if (draft.memory_use.operand != nullptr) draft.memory_use.base = current[draft.memory_use.base];
    for (size_t position = draft.operands.size(); position-- > 0;) {
      const u32 id = draft.operands[position].id;
      if (position < draft.results && !draft.guarded && !is_inherited[id] && drafts.values[id].register_number) {
        current[id] = drafts.values.size();
        drafts.values.push_back(ValueInfo(drafts.values[id]));
      }
      draft.operands[position].id = current[id];
    }
  }
}

struct Mentions {
  u32 reads = 0, writes = 0;
};

class Simplifier {
 public:
  explicit Simplifier(Drafts& drafts) : drafts_(drafts), mentions_(drafts.values.size()), gone_(drafts.ops.size()) {
    for (const Draft& draft : drafts.ops)
      for (size_t index = 0; index < draft.operands.size(); ++index)
        ++(index < draft.results ? of(draft.operands[index]).writes : of(draft.operands[index]).reads);
  }

  void drop_unused() {
    for (size_t index = gone_.size(); index-- > 0;) {
      const Draft& draft = drafts_.ops[index];
      if (!draft.pure || draft.guarded || of(draft.operands[0]).reads != 0) continue;
      gone_[index] = true;
      for (const Value source : draft.sources()) --of(source).reads;
    }
  }

  // A value that is made only to be copied by the next op is made in the copy's place.
  void merge_copies() {
    for (size_t index = 1; index < gone_.size(); ++index) {
      const Draft& copy = drafts_.ops[index];
      Draft& maker = drafts_.ops[index - 1];
      if (!copy.copies || gone_[index] || gone_[index - 1] || copy.guarded || maker.guarded || maker.results != 1 ||
          maker.op.statement != copy.op.statement || maker.may_pause)
        continue;
      const Value made = maker.operands[0];
      if (made.id != copy.operands[1].id || !drafts_.values[made.id].temporary || of(made).reads != 1) continue;
      maker.operands[0] = copy.operands[0];
      gone_[index] = true;
    }
  }

  void hoist_invariants() {
    const auto is_fixed = [&](Value value) {
      return drafts_.values[value.id].constant || drafts_.values[value.id].invariant;
    };
    for (size_t index = 0; index < gone_.size() && drafts_.invariant_ops.size() < most_invariants; ++index) {
      const Draft& draft = drafts_.ops[index];
      if (gone_[index] || !draft.pure || draft.guarded || of(draft.operands[0]).writes != 1 ||
          !std::ranges::all_of(draft.sources(), is_fixed))
        continue;
      drafts_.values[draft.operands[0].id].invariant = true;
      drafts_.invariant_ops.push_back(draft);
      gone_[index] = true;
    }
  }

  void close_gaps() {
    std::vector<Draft> kept;
    std::vector<u32> new_index;
    for (size_t index = 0; index < gone_.size(); ++index) {
      new_index.push_back(kept.size());
      if (!gone_[index]) kept.push_back(std::move(drafts_.ops[index]));
    }
    for (u32& label : drafts_.labels) label = new_index[label];
    drafts_.ops = std::move(kept);
  }

 private:
  Mentions& of(Value value) { return mentions_[value.id]; }

  Drafts& drafts_;
  std::vector<Mentions> mentions_;
  std::vector<bool> gone_;
};

}  // namespace

void simplify(Drafts& drafts, bool is_kernel) {
  split_local_registers(drafts);
  Simplifier simplifier(drafts);
  simplifier.drop_unused();
  simplifier.merge_copies();
  if (is_kernel) simplifier.hoist_invariants();
  simplifier.close_gaps();
}

}  // namespace cuwhy::cpu
