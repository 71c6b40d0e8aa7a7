#include "causes/kernel_faults.h"

#include <fmt/format.h>

#include <algorithm>

#include "causes/shapes.h"
#include "causes/wording.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::AccessFault;
using facts::Direction;
using facts::Memory;

bool is_same_site(const AccessFault& a, const AccessFault& b) {
  const auto site = [](const AccessFault& fault) {
    const facts::SourceLine* line = own_line(fault.lines);
    return std::tuple(
        fault.kind, fault.launch.kernel, line ? line->file : "", line ? line->line : 0,
        fault.parameter ? fault.parameter->index + 1 : 0, fault.parameter ? fault.parameter->offset : 0,
        fault.array ? fault.array->name : "", fault.array ? fault.array->memory : Memory::device,
        !fault.parameter && fault.array && fault.array->allocation ? fault.array->allocation->stack : facts::Stack());
  };
  return site(a) == site(b);
}

void merge(AccessFault& into, const AccessFault& other) {
  into.ended |= other.ended;
  into.later_accesses += other.later_accesses + (is_same_launch(into, other) ? 0 : other.accesses);
  if (!is_same_launch(into, other)) return;
  if (into.direction != other.direction) into.direction = Direction::update;
  into.accesses += other.accesses;
  into.lowest_address = std::min(into.lowest_address, other.lowest_address);
  into.highest_address = std::max(into.highest_address, other.highest_address);
  if (!into.victim) into.victim = other.victim;
  facts::Threads& threads = into.threads;
  const auto order = [](const facts::Threads& of) {
    return std::array{of.first_block[2],  of.first_block[1],  of.first_block[0],
                      of.first_thread[2], of.first_thread[1], of.first_thread[0]};
  };
  if (order(other.threads) < order(threads))
    std::tie(threads.first_block, threads.first_thread) =
        std::tie(other.threads.first_block, other.threads.first_thread);
  // Where their boxes overlap, the same threads are taken to fail at both.
  bool are_apart = false;
  for (int axis = 0; axis < 3; axis++) {
    are_apart |=
        other.threads.lowest[axis] > threads.highest[axis] || other.threads.highest[axis] < threads.lowest[axis];
    threads.lowest[axis] = std::min(threads.lowest[axis], other.threads.lowest[axis]);
    threads.highest[axis] = std::max(threads.highest[axis], other.threads.highest[axis]);
  }
  threads.count = are_apart ? threads.count + other.threads.count : std::max(threads.count, other.threads.count);
}

}  // namespace

const facts::SourceLine* own_line(const std::vector<facts::SourceLine>& lines) {
  const auto own = std::ranges::find_if_not(lines, facts::is_foreign_source, &facts::SourceLine::file);
  return own == lines.end() ? nullptr : &*own;
}

bool is_same_launch(const AccessFault& a, const AccessFault& b) {
  return a.launch_serial == b.launch_serial && a.launch.kernel == b.launch.kernel &&
         a.launch.arguments == b.launch.arguments;
}

Faults merged_by_site(const Faults& faults) {
  Faults merged;
  for (const auto& entry : faults) {
    const auto same =
        std::ranges::find_if(merged, [&](const auto& other) { return is_same_site(entry.second, other.second); });
    same == merged.end() ? merged.push_back(entry) : merge(same->second, entry.second);
  }
  return merged;
}

std::string locate(Places& places, const AccessFault& fault, report::Finding& finding) {
  const facts::SourceLine* own = own_line(fault.lines);
  finding.place = own ? places.of_line(*own) : places.of_call(fault.launch.call);
  for (const facts::SourceLine& line : fault.lines)
    if (&line != own && (&line == fault.lines.data() || (own && &line > own)))
      finding.related.push_back({&line == fault.lines.data() ? "inner" : "caller", places.of_line(line)});
  if (fault.parameter) return parameter_phrase(places, fault.launch, *fault.parameter, finding);
  const std::string variable =
      fault.array && fault.kind != AccessFault::Kind::host_pointer ? variable_name(*fault.array) : "";
  return variable.empty() ? "" : fmt::format("`{}`", variable);
}

std::string threads_note(const AccessFault& fault, const char* singular, const char* plural) {
  const facts::Threads& threads = fault.threads;
  uint64_t all = 1, in_box = 1;
  std::vector<std::string> ranges;
  for (int axis = 0; axis < 3; axis++) {
    const uint64_t size = uint64_t{fault.launch.grid[axis]} * fault.launch.block[axis], low = threads.lowest[axis],
                   high = threads.highest[axis];
    const char name = "xyz"[axis];
    all *= size;
    in_box *= high - low + 1;
    if (low == 0 && high + 1 == size) continue;
    ranges.push_back(low == high        ? fmt::format("{} = {}", name, grouped(low))
                     : low == 0         ? fmt::format("{} <= {}", name, grouped(high))
                     : high + 1 == size ? fmt::format("{} >= {}", name, grouped(low))
                                        : fmt::format("{} <= {} <= {}", grouped(low), name, grouped(high)));
  }
  if (all == 0) return counted(fault.accesses, "access fails", "accesses fail");
  const std::string first = fmt::format("thread {} of block {}", coordinates(threads.first_thread, fault.launch.block),
                                        coordinates(threads.first_block, fault.launch.grid));
  if (threads.count == 1) return fmt::format("1 of {} {}: {}", counted(all, "thread"), singular, first);
  if (threads.count == all) return fmt::format("all {} threads {}", grouped(all), plural);
  const std::string how_many = threads.count == 0
                                   ? counted(fault.accesses, "access fails", "accesses fail")
                                   : fmt::format("{} of {} threads {}", grouped(threads.count), grouped(all), plural);
  const std::string which =
      ranges.empty()
          ? ""
          : fmt::format(": {} with {}", threads.count == in_box ? "all" : "some of those", fmt::join(ranges, " and "));
  return fmt::format("{}{}; the first is {}", how_many, which, first);
}

void conclude(Places& places, const AccessFault& fault, report::Finding& finding) {
  std::vector<std::string>& notes = finding.notes;
  finding.count = fault.threads.count != 0 ? fault.threads.count : fault.accesses;
  add_launch(places, fault.launch, finding);
  add_shapes(fault, finding);
  if (fault.later_accesses != 0)
    notes.push_back(counted(fault.later_accesses, "more access fails here", "more accesses fail here") +
                    " in other launches");
  if (fault.ended) notes.emplace_back("the kernel went on failing here for seconds, so cuwhy ended those threads");
  if (fault.lines.empty())
    notes.emplace_back("the kernel has no line table; compile with -lineinfo to get the line of the access");
}

}  // namespace cuwhy::causes
