#include "checker/coverage.h"

#include <algorithm>
#include <utility>

#include "checker/indexing.h"
#include "checker/launch_effects.h"
#include "facts/channel.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using plan::Range;  // of addresses
using Pointer = LaunchRecord::Pointer;

constexpr size_t most_writes = 8;
constexpr int most_searches = 16;

// What a launch has left unwritten.
struct Gap {
  LaunchRef launch;
  const LaunchEffects* effects = nullptr;
  Pointer pointer;
  std::vector<int64_t> samples;  // addresses in it
  bool held_values = false;
  uint64_t epoch = 0;
  int searches = 0;
  uint64_t fact = 0;
  std::string contents;  // of managed memory, at the launch
};

// Of an allocation, whose pool's blocks share it.
struct History {
  uint64_t address = 0;
  Range older = {0, -1};
  std::vector<Range> writes;  // the latest last
  std::optional<Gap> gap;

  void add(Range bytes) {
    if (!writes.empty() && writes.back() == bytes) return;
    std::erase(writes, bytes);
    writes.push_back(bytes);
    if (writes.size() <= most_writes) return;
    older = plan::hull(older, writes.front());
    writes.erase(writes.begin());
  }
};

Range within(const Pointer& pointer, Range offsets) {
  const auto value = static_cast<int64_t>(pointer.value);
  return {std::max<int64_t>(value + offsets.low, pointer.allocation->address),
          std::min<int64_t>(value + offsets.high, pointer.allocation->end() - 1)};
}

bool holds_any(Range bytes, std::span<const int64_t> samples) {
  return std::ranges::any_of(samples, [&](int64_t sample) { return bytes.holds(sample); });
}

bool holds(const Region& region, uint64_t byte) {
  uint64_t offset = byte - region.address;
  if (offset >= region.span()) return false;
  if (region.slices > 1 && region.slice_pitch != 0) offset %= region.slice_pitch;
  if (region.rows <= 1 || region.pitch == 0) return offset < region.row_bytes;
  return offset / region.pitch < region.rows && offset % region.pitch < region.row_bytes;
}

// The words at the samples; empty if they cannot be read. A copy, since some GPUs forbid the host to touch managed
// memory while a kernel runs.
std::string contents_of(const Gap& gap) {
  const Allocation& array = *gap.pointer.allocation;
  const std::shared_ptr<Context> context = find_context(array.context);
  if (!context || !context->has_state()) return "";
  const OwnWork work(array.context);
  std::string contents;
  for (const int64_t sample : gap.samples) {
    std::string word(std::min<uint64_t>(8, array.end() - sample), '\0');
    if (context->read(word.data(), sample, word.size()) != CUDA_SUCCESS) return "";
    contents += word;
  }
  return contents;
}

class Coverage {
 public:
  std::mutex mutex;

  void follow(const LaunchRef& launch) {
    if (!launch->checked) return lose_sight();
    const plan::Formulas& formulas = formulas_of(*launch);
    std::shared_ptr<EffectsCache>& cache = launch->checked->effects;
    if (!cache) cache = std::make_shared<EffectsCache>(formulas);
    const LaunchEffects& effects = cache->of(*launch);
    if (formulas.is_empty) return follow_empty(launch, effects);
    for (size_t base = 0; base < formulas.bases.size() && open_gaps_ != 0; base++)
      if (const Pointer* pointer = pointer_of(*launch, formulas.bases[base])) read(*launch, effects, base, *pointer);
    if (effects.writes_elsewhere) return lose_sight();
    for (size_t base = 0; base < formulas.bases.size(); base++)
      if (const Pointer* pointer = pointer_of(*launch, formulas.bases[base]))
        write(launch, effects, effects.bases[base], *pointer);
  }

  void follow(const Transfer& transfer) {
    if (Gap* gap = transfer.from.is_memory() ? gap_at(transfer.from.address) : nullptr)
      if (std::ranges::any_of(gap->samples, [&](int64_t sample) { return holds(transfer.from, sample); }))
        report(*gap, this_call());
    const AllocationRef target = transfer.to.is_memory() ? allocations().find(transfer.to.address) : nullptr;
    if (!target) return;
    const uint64_t end = transfer.to.address + std::min(transfer.to.span(), target->size);
    write(history_of(*target), {static_cast<int64_t>(transfer.to.address), static_cast<int64_t>(end - 1)}, nullptr);
  }

  // The host's reads of managed memory are not seen, nor its writes; but those would leave a trace.
  void follow_free(uint64_t address) {
    if (Gap* gap = gap_at(address); gap && !gap->contents.empty() && gap->contents == contents_of(*gap))
      report(*gap, this_call());
  }

  void lose_sight() {
    epoch_++;
    open_gaps_ = 0;
    last_unseen_ = allocations().last_id();
  }

 private:
  History& history_of(const Allocation& allocation) {
    if (histories_.size() > prune_at_) {
      std::erase_if(histories_, [](const auto& entry) {
        const AllocationRef now = allocations().find(entry.second.address);
        return !now || now->id != entry.first || !now->is_live();
      });
      prune_at_ = std::max(prune_at_, 2 * histories_.size());
    }
    History& history = histories_[allocation.id];
    history.address = allocation.address;
    if (history.gap && history.gap->epoch != epoch_) history.gap.reset();
    return history;
  }

  Gap* gap_at(uint64_t address) {
    const AllocationRef allocation = open_gaps_ != 0 ? allocations().find(address) : nullptr;
    if (!allocation || !allocation->is_live()) return nullptr;
    std::optional<Gap>& gap = history_of(*allocation).gap;
    return gap && gap->fact == 0 ? &*gap : nullptr;
  }

  void read(const LaunchRecord& launch, const LaunchEffects& effects, size_t base, const Pointer& pointer) {
    Gap* gap = effects.footprint && !effects.bases[base].read.is_empty() ? gap_at(pointer.value) : nullptr;
    if (!gap || gap->effects == &effects || !holds_any(within(pointer, effects.bases[base].read), gap->samples) ||
        ++gap->searches > most_searches)
      return;
    const plan::Formulas& formulas = formulas_of(launch);
    for (size_t index = 0; index < formulas.accesses.size(); index++) {
      const plan::Footprint::Access& access = effects.footprint->accesses[index];
      if (std::cmp_not_equal(formulas.accesses[index].base, base) || !access.offset || !access.is_complete ||
          formulas.accesses[index].direction != facts::Direction::read)
        continue;
      for (const int64_t sample : gap->samples)
        if (const int64_t byte = sample - pointer.value;
            access.bytes.holds(byte) && touches(formulas, *effects.footprint, index, {byte, byte}) == plan::Answer::yes)
          return report(*gap, launch.call);
    }
  }

  void write(History& history, Range bytes, const Kernel* by) {
    if (history.gap && holds_any(bytes, history.gap->samples)) {
      // It was one chunk of several after all, and the program looked at the array in between.
      if (history.gap->fact != 0 && history.gap->launch->kernel.get() == by) {
        facts::send({history.gap->fact, facts::Withdrawn()});
        history.gap->effects->is_reported = false;
      }
      open_gaps_ -= history.gap->fact == 0;
      history.gap.reset();
    }
    history.add(bytes);
  }

  void write(const LaunchRef& launch, const LaunchEffects& effects, const LaunchEffects::OnBase& on,
             const Pointer& pointer) {
    const AllocationRef allocation = on.written.is_empty() ? nullptr : allocations().find(pointer.value);
    if (!allocation) return;
    History& history = history_of(*allocation);
    if (history.gap && history.gap->effects == &effects && history.gap->pointer.value == pointer.value) return;
    const Range bytes = within(pointer, on.written);
    std::optional<Gap> gap;
    if (on.shortfall) {
      gap = Gap{launch, &effects, pointer, on.shortfall->missed};
      for (int64_t& sample : gap->samples) sample += pointer.value;
      gap->held_values = may_hold_values(*allocation, history, gap->samples);
      if (gap->held_values && !(on.shortfall->is_slip && was_filled_whole(history, bytes, gap->samples))) gap.reset();
    }
    write(history, bytes, launch->kernel.get());
    if (gap) open(history, std::move(*gap));
  }

  // Such a kernel uses none of its arguments, so only their types tell an output from an input.
  void follow_empty(const LaunchRef& launch, const LaunchEffects& effects) {
    for (uint32_t index = 0; index < launch->parameters().size(); index++) {
      const uint64_t value = launch->word_at(index, 0);
      const AllocationRef allocation = launch->parameters()[index].size == 8 ? allocations().find(value) : nullptr;
      if (!allocation) continue;
      History& history = history_of(*allocation);
      const std::vector samples = {static_cast<int64_t>(value)};
      if (history.gap || may_hold_values(*allocation, history, samples)) continue;
      const std::vector<std::string> types = parameter_types(launch->kernel->name);
      if (index >= types.size() || !types[index].ends_with("const*"))
        open(history, {launch, &effects, {{index}, value, allocation}, samples});
    }
  }

  bool may_hold_values(const Allocation& allocation, const History& history, std::span<const int64_t> samples) const {
    return (allocation.memory != facts::Memory::device && allocation.memory != facts::Memory::stream_ordered) ||
           allocation.id <= last_unseen_ || holds_any(history.older, samples) ||
           std::ranges::any_of(history.writes, [&](Range write) { return holds_any(write, samples); });
  }

  // As opposed to the gap being another chunk, done earlier.
  static bool was_filled_whole(const History& history, Range bytes, std::span<const int64_t> samples) {
    const auto latest = std::find_if(history.writes.rbegin(), history.writes.rend(),
                                     [&](Range write) { return holds_any(write, samples); });
    return latest != history.writes.rend() ? latest->holds(bytes.low) : !holds_any(history.older, samples);
  }

  void open(History& history, Gap gap) {
    if (history.gap || gap.effects->is_reported) return;
    gap.epoch = epoch_;
    if (gap.pointer.allocation->memory == facts::Memory::managed) gap.contents = contents_of(gap);
    history.gap = std::move(gap);
    open_gaps_++;
  }

  void report(Gap& gap, const Call& consumer) {
    gap.fact = facts::new_id();
    open_gaps_--;
    if (std::exchange(gap.effects->is_reported, true)) return;
    facts::send({gap.fact, facts::Omission{gap.launch->as_fact(), send_indexing(*gap.launch), gap.pointer.parameter,
                                           gap.pointer.allocation->as_fact(), consumer.as_fact(), gap.held_values}});
  }

  std::unordered_map<uint64_t, History> histories_;  // by the allocation's id
  size_t prune_at_ = 1024;
  size_t open_gaps_ = 0;      // at least as many as are not yet reported
  uint64_t epoch_ = 0;        // counts the unseen writes
  uint64_t last_unseen_ = 0;  // the latest allocation that they may have reached
};

template <class Step>
void with_coverage(Step step) {
  if (!checks().calls) return;
  Coverage& coverage = forever<Coverage>();
  const std::lock_guard lock(coverage.mutex);
  step(coverage);
}

}  // namespace

void follow_coverage(const LaunchRef& launch) {
  with_coverage([&](Coverage& coverage) { coverage.follow(launch); });
}

void follow_coverage(const Transfer& transfer) {
  with_coverage([&](Coverage& coverage) { coverage.follow(transfer); });
}

void follow_coverage_to_free(uint64_t address) {
  with_coverage([&](Coverage& coverage) { coverage.follow_free(address); });
}

void note_unseen_writes() {
  with_coverage([](Coverage& coverage) { coverage.lose_sight(); });
}

}  // namespace cuwhy::checker
