#include "cpu/engine/watcher.h"

#include <algorithm>

#include "cpu/engine/program.h"
#include "cpu/engine/scheduler.h"
#include "cpu/instructions/access.h"

namespace cuwhy::cpu {
namespace {

using For = facts::Waiting::For;
using State = Group::State;
using ptx::Opcode;

constexpr u32 laps_a_round = 16, repeats_for_proof = 8;

u64 mixed(u64 digest, u64 value) {
  const u64 product = (digest ^ value) * 0x9e3779b97f4a7c15;
  return product ^ product >> 29;
}

const ptx::Module& module_of(const Warp& warp) { return warp.grid->launch.kernel->program().module; }

// What the result depends on cannot be watched: the time, a texture, the heap.
bool has_hidden_input(const ptx::Module& module, const ptx::Instruction& instruction, bool matters) {
  if (instruction.form->opcode == Opcode::call) {
    const plan::Call call = plan::parts_of_call(instruction);
    return call.is_direct() && !module.functions[call.target->index].has_body;
  }
  const ptx::Effect effect = effect_of(instruction);
  if (effect == ptx::Effect::memory) return instruction.form->opcode != Opcode::mbarrier;
  const auto is_special = [](const ptx::Operand& operand) { return operand.kind == ptx::Operand::Kind::special; };
  return matters && effect == ptx::Effect::ordered && std::ranges::any_of(instruction.operands, is_special);
}

bool is_parked(const Warp& warp, const Group& group) { return warp.blocked || group.state > State::yielded; }

}  // namespace

const Op* run_watched(const Op* op, const Op* const& end, Warp& warp) {
  while (op < end) op = warp.watcher->step(op, warp);
  return op;
}

void Watcher::Thread::end_lap() {
  const u64 ended = std::exchange(lap, 0);
  period = mixed(period, ended);
  ++laps;
  ++searched;
  if (ended == anchor) {
    repeats = period == last_period ? repeats + 1 : 0;
    if (repeats != 0) searched = 0;
    last_period = std::exchange(period, 0);
    last_laps = std::exchange(laps, 0);
  }
  if (searched <= search_length) return;
  search_length *= 2;
  anchor = ended;
  period = last_period = laps = searched = repeats = 0;
}

bool Watcher::Thread::circles() const { return repeats >= repeats_for_proof && laps < last_laps; }

Watcher::Code& Watcher::code_of(const Warp& warp, const Routine& routine) {
  return code_.try_emplace(&routine, module_of(warp), module_of(warp).functions[routine.function]).first->second;
}

const facts::Waiting* Watcher::site_of(const Warp& warp, const Frame* frame, const Op* op, For what) {
  std::vector<const Op*> calls{op};
  for (const Frame* open = frame; open->caller != nullptr; open = open->caller) calls.push_back(open->call);
  const auto [entry, is_new] = sites_.try_emplace({what, calls}, facts::Waiting{what});
  for (size_t depth = 0; is_new && frame != nullptr; frame = frame->caller, ++depth) {
    if (frame->routine->is_added) continue;
    std::ranges::copy(code_of(warp, *frame->routine).lines.lines_of(calls[depth]->statement),
                      std::back_inserter(entry->second.lines));
  }
  return &entry->second;
}

const Op* Watcher::access(const Op* op, Warp& warp, const MemoryUse& use, const facts::Waiting* poll) {
  std::vector<std::pair<Word, u32>> before;
  for_each_lane(warp.mask, [&](u32 lane) {
    const u64 address = use.operand->address(warp, use.base, lane);
    const Place place = locate(warp, lane, use.operand->space, address, use.size, readable);
    if (place.space == Space::local) return;
    const auto first = reinterpret_cast<Word>(place.bytes - reinterpret_cast<uintptr_t>(place.bytes) % sizeof(u32));
    for (Word word = first; word < first + (use.size + 3) / sizeof(u32); ++word) {
      const u32 value = before.emplace_back(word, *word).second;
      if (poll == nullptr) continue;
      const bool is_global = place.space == Space::global;
      polls_global_ |= is_global;
      const Polled& known = polled_.try_emplace(word, value, is_global ? address : 0).first->second;
      moves_ |= known.value != value || changed_.contains(word);
      const facts::Waiting*& site = threads_[&warp][lane].site;
      if (site == nullptr || *poll < *site) site = poll;
    }
  });
  const Op* const next = op->run(op, warp);
  for (const auto& [word, value] : before) {
    if (*word == value) continue;
    changed_.insert(word);
    moves_ |= polled_.contains(word);
  }
  return next;
}

const Op* Watcher::step(const Op* op, Warp& warp) {
  const Routine& routine = *warp.frame->routine;
  const ptx::Function& function = module_of(warp).functions[routine.function];
  if (routine.is_added || op->statement >= function.body.size() || moves_) return op->run(op, warp);
  const ptx::Instruction* const instruction = plan::instruction_in(function.body[op->statement]);
  if (instruction == nullptr) return op->run(op, warp);
  LoopState& state = code_of(warp, routine).state;
  state.note(op->statement);
  const bool matters = state.writes_what_matters(*instruction);
  moves_ = has_hidden_input(module_of(warp), *instruction, matters);

  auto& threads = threads_[&warp];
  for_each_lane(warp.mask, [&](u32 lane) { threads[lane].has_run = true; });
  const u32 index = op - routine.ops.data();
  for (const RegisterRead& read : std::ranges::equal_range(routine.register_reads, index, {}, &RegisterRead::op)) {
    if (!state.matters(read.number)) continue;
    for_each_lane(warp.mask, [&](u32 lane) {
      threads[lane].lap =
          mixed(threads[lane].lap, read.wide ? warp.at<u64>(read.ref)[lane] : warp.at<u32>(read.ref)[lane]);
    });
  }

  const Opcode opcode = instruction->form->opcode;
  const bool waits_for_cluster = opcode == Opcode::barrier && instruction->form->has(".wait");
  if (waits_for_cluster || (op->value <= 0 && state.is_own_branch(*instruction))) {
    const facts::Waiting* const site = site_of(warp, warp.frame, op, waits_for_cluster ? For::cluster : For::nothing);
    for_each_lane(warp.mask, [&](u32 lane) {
      Thread& thread = threads[lane];
      thread.lap = mixed(thread.lap, reinterpret_cast<uintptr_t>(op));
      thread.end_lap();
      if (thread.site == nullptr || *site < *thread.site) thread.site = site;
    });
  }

  const auto use = std::ranges::lower_bound(routine.memory_uses, index, {}, &MemoryUse::op);
  if (use == routine.memory_uses.end() || use->op != index) return op->run(op, warp);
  const For what = opcode == Opcode::mbarrier ? For::mbarrier : use->polls ? For::poll : For::load;
  return access(op, warp, *use, matters ? site_of(warp, warp.frame, op, what) : nullptr);
}

bool Watcher::all_circle(const Cluster& cluster) {
  for (const Block& block : cluster.blocks) {
    for (const Warp& warp : block.warps) {
      const auto& threads = threads_[&warp];
      Mask stuck = 0;
      for (const Group& group : warp.groups)
        for_each_lane(group.lanes, [&](u32 lane) {
          if (threads[lane].circles() || (!threads[lane].has_run && is_parked(warp, group))) stuck |= lane_bits[lane];
        });
      if (stuck != warp.alive) return false;
    }
  }
  return true;
}

void Watcher::count_waiters(const Warp& warp) {
  for (const Group& group : warp.groups) {
    for_each_lane(group.lanes, [&](u32 lane) {
      const facts::Waiting* site = threads_[&warp][lane].site;
      if (site == nullptr && group.state == State::at_collective)
        site = site_of(warp, group.frame, group.pc, For::warp);
      if (site == nullptr) site = site_of(warp, group.frame, group.pc - 1, For::barrier);
      auto& [waiters, last_block] = counts_[warp.grid][*site];
      const facts::Dim3 thread{warp.thread[0][lane], warp.thread[1][lane], warp.thread[2][lane]};
      const auto order = [](const facts::Dim3& block, const facts::Dim3& in_block) {
        return std::array{block[2], block[1], block[0], in_block[2], in_block[1], in_block[0]};
      };
      if (waiters.threads++ == 0 || order(warp.block->index, thread) < order(waiters.first_block, waiters.first_thread))
        std::tie(waiters.where, waiters.first_block, waiters.first_thread) = std::tie(*site, warp.block->index, thread);
      if (std::exchange(last_block, warp.block) != warp.block) ++waiters.blocks;
    });
  }
}

bool Watcher::stands_still(Cluster& cluster, u32 rounds) {
  polls_global_ = false;
  threads_.clear();
  const u32 live_threads = cluster.live_threads;
  for (; rounds > 0; --rounds) {
    advance(cluster, laps_a_round, this);
    if (moves_ || cluster.live_threads != live_threads) return false;
    bool more_matters = false;
    for (auto& [routine, code] : code_) more_matters |= code.state.update();
    if (more_matters) threads_.clear();
    if (!all_circle(cluster)) continue;
    is_beyond_help_ |= !polls_global_;
    for (const Block& block : cluster.blocks)
      for (const Warp& warp : block.warps) count_waiters(warp);
    return true;
  }
  return false;
}

bool Watcher::memory_is_unchanged() const {
  return std::ranges::all_of(polled_, [](const auto& entry) { return *entry.first == entry.second.value; });
}

std::vector<u64> Watcher::global_polls() const {
  std::vector<u64> addresses;
  for (const auto& [word, polled] : polled_)
    if (polled.global_address != 0) addresses.push_back(polled.global_address);
  return addresses;
}

std::vector<facts::Waiters> Watcher::waiters_of(const Grid& grid) const {
  std::vector<facts::Waiters> all;
  if (const auto found = counts_.find(&grid); found != counts_.end())
    for (const auto& [site, count] : found->second) all.push_back(count.waiters);
  return all;
}

}  // namespace cuwhy::cpu
