#include "cpu/engine/drafts.h"

#include <algorithm>
#include <map>
#include <queue>
#include <span>

namespace cuwhy::cpu {
namespace {

constexpr u32 none = ~0U;

struct BasicBlock {
  u32 begin = 0, end = 0;
  std::vector<u32> predecessors;
};

std::vector<BasicBlock> find_blocks(const Drafts& drafts) {
  const u32 count = drafts.ops.size();
  const std::vector<bool> leads = find_leaders(drafts);
  std::vector<BasicBlock> blocks;
  std::vector<u32> block_of(count);
  for (u32 index = 0; index < count; ++index) {
    if (leads[index]) blocks.push_back({.begin = index});
    blocks.back().end = index + 1;
    block_of[index] = blocks.size() - 1;
  }
  for (u32 index = 0; index < blocks.size(); ++index) {
    const Draft& last = drafts.ops[blocks[index].end - 1];
    if (last.target) blocks[block_of[drafts.labels[*last.target]]].predecessors.push_back(index);
    if (last.falls_through && index + 1 < blocks.size()) blocks[index + 1].predecessors.push_back(index);
  }
  return blocks;
}

struct Life {
  u32 first = none, last = 0;
  bool lasts = false;                  // beyond its block or a pause, or in lanes that a guard leaves out
  std::vector<u32> needed_by, set_by;  // blocks that read what they inherit, and those that replace it

  void include(u32 op) {
    first = std::min(first, op);
    last = std::max(last, op);
  }
};

void note_mentions(const Drafts& drafts, const BasicBlock& block, u32 number, std::vector<Life>& lives) {
  const auto has_block = [&](const std::vector<u32>& blocks) { return !blocks.empty() && blocks.back() == number; };
  u32 unbroken_from = block.begin;
  for (u32 index = block.begin; index < block.end; ++index) {
    const Draft& draft = drafts.ops[index];
    if (draft.may_pause) unbroken_from = index + 1;
    for (size_t position = draft.operands.size(); position-- > 0;) {
      const u32 id = draft.operands[position].id;
      if (drafts.values[id].constant || drafts.values[id].invariant) continue;
      Life& life = lives[id];
      life.include(index);
      life.lasts |=
          life.first < unbroken_from || (draft.guarded && position < draft.results && !drafts.values[id].temporary);
      if (drafts.values[id].temporary || has_block(life.set_by)) continue;
      if (position >= draft.results) {
        if (!has_block(life.needed_by)) life.needed_by.push_back(number);
      } else if (!draft.guarded) {
        life.set_by.push_back(number);
      }
    }
  }
}

// Each value's life, as the span of ops that covers every path from where it is set to where it is read.
std::vector<Life> find_lives(const Drafts& drafts) {
  const std::vector<BasicBlock> blocks = find_blocks(drafts);
  std::vector<Life> lives(drafts.values.size());
  for (u32 number = 0; number < blocks.size(); ++number) note_mentions(drafts, blocks[number], number, lives);

  std::vector<u32> settled_for(blocks.size(), none);
  for (u32 id = 0; id < lives.size(); ++id) {
    Life& life = lives[id];
    life.lasts |= !life.needed_by.empty();
    for (const u32 number : life.set_by) settled_for[number] = id;
    for (std::vector<u32>& pending = life.needed_by; !pending.empty();) {
      const BasicBlock& block = blocks[pending.back()];
      pending.pop_back();
      life.include(block.begin);
      for (const u32 before : block.predecessors) {
        life.include(blocks[before].end - 1);
        if (std::exchange(settled_for[before], id) != id) pending.push_back(before);
      }
    }
  }
  return lives;
}

u32 bytes_of(const ValueInfo& value) { return value.wide ? sizeof(Lanes<u64>) : sizeof(Lanes<u32>); }

Ref take_place(Bank bank, u32& used, const ValueInfo& value) {
  return std::exchange(used, used + bytes_of(value)) + bank;
}

// A place is reused only at the same width, since lanes that wait elsewhere keep other values in it.
void place_registers(const Drafts& drafts, const std::vector<Life>& lives, std::vector<Ref>& places, Routine& routine) {
  std::vector<std::pair<u32, u32>> births;
  for (u32 id = 0; id < lives.size(); ++id)
    if (lives[id].first != none) births.emplace_back(lives[id].first, id);
  std::ranges::sort(births);

  std::array<std::array<std::vector<Ref>, 2>, bank_count> vacant;
  u32 scratch_used = 0;
  std::priority_queue<std::pair<u32, u32>, std::vector<std::pair<u32, u32>>, std::greater<>> deaths;
  for (const auto& [first, id] : births) {
    for (; !deaths.empty() && deaths.top().first < first; deaths.pop()) {
      const u32 dead = deaths.top().second;
      vacant[places[dead] % bank_count][drafts.values[dead].wide].push_back(places[dead]);
    }
    const ValueInfo& value = drafts.values[id];
    const bool has_room = !vacant[scratch_bank][value.wide].empty() || scratch_used + bytes_of(value) <= scratch_bytes;
    const Bank bank = !lives[id].lasts && has_room ? scratch_bank : frame_bank;
    if (std::vector<Ref>& free = vacant[bank][value.wide]; !free.empty()) {
      places[id] = free.back();
      free.pop_back();
    } else {
      places[id] = take_place(bank, bank == scratch_bank ? scratch_used : routine.register_bytes, value);
    }
    deaths.emplace(lives[id].last, id);
  }
}

void place_constants(const Drafts& drafts, std::vector<Ref>& places, Routine& routine) {
  for (u32 id = 0; id < drafts.values.size(); ++id) {
    const ValueInfo& value = drafts.values[id];
    if (value.invariant) places[id] = take_place(invariant_bank, routine.invariant_bytes, value);
    if (!value.constant) continue;
    places[id] = routine.constants.size() * sizeof(Lanes<u32>) + constant_values;
    Lanes<u32> words;
    for (u32 word = 0; word < warp_size; ++word) words[word] = *value.constant >> (value.wide ? word % 2 * 32 : 0);
    routine.constants.insert(routine.constants.end(), value.wide ? 2 : 1, words);
  }
}

void describe_for_watcher(const Drafts& drafts, const Draft& draft, const std::vector<Ref>& places, Routine& routine) {
  const u32 op = routine.ops.size();
  for (const Value source : draft.sources())
    if (const ValueInfo& value = drafts.values[source.id]; value.register_number)
      routine.register_reads.push_back({op, *value.register_number, places[source.id], value.wide});
  if (const MemoryUse& use = draft.memory_use; use.operand != nullptr)
    routine.memory_uses.push_back({op, use.operand, places[use.base], use.size, use.polls});
}

}  // namespace

std::vector<bool> find_leaders(const Drafts& drafts) {
  std::vector<bool> leads(drafts.ops.size() + 1);
  leads[0] = true;
  for (u32 index = 0; index < drafts.ops.size(); ++index) {
    const Draft& draft = drafts.ops[index];
    if (draft.target) leads[drafts.labels[*draft.target]] = true;
    if (draft.target || !draft.falls_through) leads[index + 1] = true;
  }
  return leads;
}

void assemble(const Drafts& drafts, Routine& routine) {
  std::vector<Ref> places(drafts.values.size());
  place_registers(drafts, find_lives(drafts), places, routine);
  place_constants(drafts, places, routine);

  for (const auto* list : {&drafts.invariant_ops, &drafts.ops})
    for (const Draft& draft : *list)
      for (const Value operand : draft.operands) routine.refs.push_back(places[operand.id]);
  const Ref* refs = routine.refs.data();
  const auto placed = [&](const Draft& draft) {
    Op op = draft.op;
    op.refs = refs;
    std::copy_n(refs, std::min(draft.operands.size(), op.ref.size()), op.ref.begin());
    refs += draft.operands.size();
    return op;
  };
  for (const Draft& draft : drafts.invariant_ops) routine.invariant_ops.push_back(placed(draft));
  for (const Draft& draft : drafts.ops) {
    Op op = placed(draft);
    if (draft.target) op.value = s64{drafts.labels[*draft.target]} - static_cast<s64>(routine.ops.size());
    describe_for_watcher(drafts, draft, places, routine);
    routine.ops.push_back(op);
  }
}

}  // namespace cuwhy::cpu
