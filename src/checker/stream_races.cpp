#include "checker/stream_races.h"

#include <fmt/format.h>

#include <algorithm>

#include "checker/indexing.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using facts::Direction;
using plan::Linear;
using Touch = Operation::Touch;

constexpr int64_t most_steps_of_a_search = 400;
constexpr uint64_t largest_flag = 16;

struct Party {
  const Operation& operation;
  const Touch& touch;

  bool is_small_transfer() const { return !operation.launch && !operation.is_free && touch.width <= largest_flag; }
  bool covers(const Touch& other) const {
    return !operation.launch && touch.base <= other.begin && other.end <= touch.base + touch.width;
  }
};

// The accesses of both parties as one system, in which addresses count from `origin`.
struct System {
  uint64_t origin;
  std::vector<plan::Range> variables;
  std::vector<Linear> rooms;

  // Gives where its access starts.
  Linear add(const Party& party) {
    const auto renamed = [first = variables.size()](Linear form) {
      for (plan::Term& term : form.terms) term.variable += first;
      return form;
    };
    std::ranges::copy(party.operation.variables(), std::back_inserter(variables));
    for (const plan::Guard& guard : party.touch.access->guards) rooms.push_back(renamed(guard.room));
    return renamed(party.touch.access->offset.value_or(Linear())).plus(static_cast<int64_t>(party.touch.base - origin));
  }

  std::optional<std::vector<plan::Range>> solve(Effort& effort) const {
    const int64_t allowed = std::min(effort.steps, most_steps_of_a_search);
    plan::BoxSearch search = {allowed};
    if (plan::can_hold(rooms, variables, search) != plan::Answer::yes) {
      effort.steps -= allowed - search.boxes_left;
      return std::nullopt;
    }
    for (plan::Range& range : search.found) range.high = range.low;
    return search.found;
  }
};

// A byte that both are certain to touch. Where data decides the index, that is some byte of the array, and its first
// stands for it.
std::optional<uint64_t> common_byte(const Party& a, const Party& b, Effort& effort) {
  const uint64_t begin = std::max(a.touch.begin, b.touch.begin), end = std::min(a.touch.end, b.touch.end);
  const bool is_placed = a.touch.access->offset && b.touch.access->offset;
  if (effort.steps <= 0 || (!is_placed && !a.covers(b.touch) && !b.covers(a.touch))) return std::nullopt;
  System system = {begin};
  const Linear start_a = system.add(a), start_b = system.add(b), distance = start_a.minus(start_b);
  if (!is_placed) return system.solve(effort) ? std::optional(begin) : std::nullopt;

  const plan::Range overlapping = {1 - static_cast<int64_t>(a.touch.width), static_cast<int64_t>(b.touch.width) - 1};
  if (!plan::may_be_in(distance, overlapping, system.variables, system.rooms)) {
    effort.steps--;
    return std::nullopt;
  }
  system.rooms.insert(system.rooms.begin(),
                      {distance.plus(-overlapping.low), distance.times(-1).plus(overlapping.high)});
  for (const auto& [start, width] : {std::pair(start_a, a.touch.width), std::pair(start_b, b.touch.width)})
    system.rooms.insert(system.rooms.end(), {start.plus(width - 1), start.times(-1).plus(end - begin - 1)});
  const auto solution = system.solve(effort);
  if (!solution) return std::nullopt;
  return begin + std::max({range_of(start_a, *solution).low, range_of(start_b, *solution).low, int64_t{0}});
}

bool write_the_same(const Operation& a, const Operation& b) {
  if (a.launch && b.launch)
    return a.launch->kernel == b.launch->kernel && a.launch->arguments == b.launch->arguments &&
           a.launch->shape.grid == b.launch->shape.grid && a.launch->shape.block == b.launch->shape.block;
  if (a.launch || b.launch || b.is_free || a.transfer.kind != b.transfer.kind) return false;
  if (a.transfer.kind == Transfer::Kind::set) return a.transfer.value == b.transfer.value;
  return a.transfer.to == b.transfer.to && a.transfer.from == b.transfer.from;
}

// Small copies are how the host reads a kernel's progress and tells it to stop. Resetting a sum under it is no such.
bool is_flag(const Party& atomic, const Party& copy) {
  return atomic.touch.is_atomic && copy.is_small_transfer() &&
         !(copy.touch.writes() && atomic.touch.direction == Direction::update);
}

// NVIDIA's libraries may order their own streams through the driver's private tables.
bool is_inside_library(const Call& call) {
  return call.stack && std::ranges::any_of(*call.stack, [](const facts::Frame& frame) {
           const std::string_view name = std::string_view(frame.binary).substr(frame.binary.rfind('/') + 1);
           return facts::is_vendor_binary(frame.binary) && (name.starts_with("libcu") || name.starts_with("libn"));
         });
}

std::string name_of(const Operation& operation) {
  if (operation.launch) return fmt::format("kernel `{}`", short_name(operation.launch->kernel->name));
  if (!operation.transfer.is_graph_node) return operation.call.api;
  return operation.transfer.kind == Transfer::Kind::copy ? "a graph's copy" : "a graph's set";
}

void report_race(const Party& earlier, const Party& later, uint64_t byte, const char* help) {
  const Operation &first = earlier.operation, &second = later.operation;
  if (is_inside_library(first.call) || is_inside_library(second.call)) return;
  const auto verb = [](const Party& party, std::array<const char*, 3> forms) {
    return forms[static_cast<int>(party.touch.direction)];
  };
  facts::CallFault fault = {
      .kind = "stream-race",
      .message = fmt::format("{} {} {} while {} may still be {} it", name_of(second),
                             second.is_free ? "frees" : verb(later, {"reads", "writes", "updates"}),
                             later.touch.parameter ? "{parameter}" : "an array", name_of(first),
                             verb(earlier, {"reading", "writing", "updating"})),
      .help = help,
      .call = second.call.as_fact(),
      .parameter = later.touch.parameter,
      .earlier = first.call.as_fact()};
  if (second.launch) fault.launch = second.launch->as_fact();
  if (const AllocationRef owner = allocations().find(byte)) fault.array = owner->as_fact();
  if (fault.array && earlier.touch.access->offset && later.touch.access->offset)
    fault.notes.push_back(fmt::format("both touch byte {}", grouped(byte - fault.array->address)));
  fault.notes.push_back(
      fmt::format("nothing makes it wait for {}, {}", name_of(first), first.launch ? "launched" : "started"));
  report(std::move(fault));
}

Relation compare(const Party& earlier, const Party& later, std::span<const Region> reused, const char* help,
                 Effort& effort) {
  const Touch &a = earlier.touch, &b = later.touch;
  if (a.begin >= b.end || b.begin >= a.end || !(a.writes() || b.writes()) || (a.is_atomic && b.is_atomic))
    return Relation::apart;
  if (is_flag(earlier, later) || is_flag(later, earlier)) return Relation::apart;
  if (a.direction == Direction::write && b.direction == Direction::write &&
      write_the_same(earlier.operation, later.operation))
    return Relation::apart;
  const std::optional<uint64_t> byte = common_byte(earlier, later, effort);
  if (!byte || std::ranges::any_of(reused, [&](const Region& gone) { return *byte - gone.address < gone.row_bytes; }))
    return Relation::apart;
  report_race(earlier, later, *byte, help);
  return Relation::race;
}

// Whether the copy may read what the kernel stores atomically, certain or not: any such store may be its flag.
bool may_read_flag(const Operation& kernel, const Operation& copy) {
  const Region& source = copy.transfer.from;
  if (copy.launch || !source.is_memory() || source.span() > largest_flag || !kernel.launch || !kernel.launch->checked)
    return false;
  const plan::Formulas& formulas = formulas_of(*kernel.launch);
  return std::ranges::any_of(formulas.accesses, [&](const plan::Formulas::Access& access) {
    const auto* pointer = access.base < 0 ? nullptr : pointer_of(*kernel.launch, formulas.bases[access.base]);
    return access.is_atomic && access.direction != Direction::read && pointer &&
           pointer->allocation->holds(source.address);
  });
}

}  // namespace

Relation compare(Operation& earlier, Operation& later, std::span<const Region> reused, const char* help,
                 Effort& effort) {
  if (may_read_flag(earlier, later)) return Relation::flag;
  if (--effort.tests < 0) return Relation::apart;
  for (const Operation::Touches& first : earlier.touches())
    for (const Operation::Touches& second : later.touches()) {
      if (first.begin >= second.end || second.begin >= first.end || !(first.writes || second.writes)) continue;
      for (const Touch& a : first.all)
        for (const Touch& b : second.all) {
          if (--effort.tests < 0) return Relation::apart;
          if (compare({earlier, a}, {later, b}, reused, help, effort) == Relation::race) return Relation::race;
        }
    }
  return Relation::apart;
}

}  // namespace cuwhy::checker
