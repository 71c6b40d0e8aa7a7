#include "causes/race_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "causes/wording.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::AccessFault;
using facts::Counterpart;
using facts::Direction;
using report::Finding;
using Distance = Counterpart::Distance;
using Kind = AccessFault::Kind;
using Manner = Counterpart::Manner;

struct Side {
  std::vector<facts::SourceLine> lines;
  bool writes = false;
  Manner manner = Manner::plain;
  std::optional<facts::Dim3> block, thread;

  std::pair<std::string, uint32_t> line() const {
    const facts::SourceLine* own = own_line(lines);
    return own ? std::pair(own->file, own->line) : std::pair("", 0U);
  }
  bool is_atomic() const { return manner == Manner::atomic || manner == Manner::narrow_atomic; }
};

// Which of the two came first is chance, so the finding stands at the write: a plain one, and the earlier in the file.
struct Race {
  size_t order = 0;
  AccessFault fault;
  Side first, second;

  Race(size_t position, const AccessFault& seen) : order(position), fault(seen) {
    const Counterpart& other = *seen.counterpart;
    first = {seen.lines, seen.direction != Direction::read, other.own_manner, other.own_block, other.own_thread};
    second = {other.lines, other.direction != Direction::read, other.manner, other.block, other.thread};
    const auto rank = [](const Side& side) {
      return std::tuple(side.line().second == 0, !side.writes, side.is_atomic(), side.line());
    };
    if (rank(second) < rank(first)) std::swap(first, second);
    fault.lines = first.lines;
  }

  auto site() const {
    return std::tuple(fault.launch.kernel, first.line(), fault.array ? fault.array->memory : facts::Memory::device);
  }
  // The most telling of one site's races is the least.
  auto vagueness() const {
    return std::tuple(second.line().second == 0, -static_cast<int>(fault.counterpart->distance),
                      !first.thread || !second.thread, second.writes, second.line(), fault.launch_serial);
  }
};

// Where threads fail to meet, all order is lost; and the zero of a suppressed load sends them all to one element.
bool is_echo_of(const AccessFault& race, const AccessFault& other) {
  const bool is_at_start = race.array && race.highest_address == race.array->address;
  return is_same_launch(race, other) &&
         (other.kind > Kind::data_race ||
          (other.kind <= Kind::host_pointer && other.direction == Direction::read && is_at_start));
}

// NVIDIA's own code counts on more than the memory model promises.
bool is_all_foreign(const Race& race) {
  return race.first.lines.empty() ? race.fault.launch.kernel.starts_with("_ZN3cub") : race.first.line().second == 0;
}

std::string advice_for(const Race& race) {
  const Side &first = race.first, &second = race.second;
  const Counterpart& other = *race.fault.counterpart;
  const bool is_one_line = first.line() == second.line();
  if (first.is_atomic() && second.is_atomic())
    return "an atomic of block scope is not atomic for other blocks: use the device-wide one, without `_block`";
  if (other.distance == Distance::warp && first.manner == Manner::volatile_shared)
    return "the lanes of a warp do not run in step, and `volatile` does not make them: read into a variable, call "
           "__syncwarp(), store, and call it again; or use __shfl_down_sync";
  if (is_one_line && second.writes)
    return "give each thread an element of its own, or let only one of them write; to combine their values, use an "
           "atomic";
  const char* wait = other.distance == Distance::warp ? "__syncwarp() or __syncthreads()" : "__syncthreads()";
  if (is_one_line)
    return fmt::format(
        "if the threads update one element, use an atomic, such as atomicAdd; if they read each other's, {}",
        race.fault.array && race.fault.array->allocation ? "write the results to a second array"
                                                         : fmt::format("put {} between the read and the write", wait));
  const std::string instead = first.is_atomic() || second.is_atomic() ? ", or make both accesses atomic" : "";
  if (other.distance != Distance::grid)
    return fmt::format("put {} between the two accesses, and in a loop between the later one and the next trip{}", wait,
                       instead);
  return (other.has_fences ? "put grid.sync() between the two; or call __threadfence() between the write and the "
                             "atomic that publishes it, and wait for that atomic"
                           : "no __syncthreads() orders different blocks: split the kernel into two launches, or use a "
                             "second array") +
         instead;
}

std::string account_of(const Side& side, const facts::Launch& launch) {
  std::string who = side.thread ? "thread " + coordinates(*side.thread, launch.block) : "another thread";
  if (side.thread) who += side.block ? " of block " + coordinates(*side.block, launch.grid) : " of another block";
  return fmt::format("{} {} it{}", who, side.writes ? "writes" : "reads", side.is_atomic() ? " atomically" : "");
}

Finding finding_for(Places& places, const Race& race) {
  const AccessFault& fault = race.fault;
  const Counterpart& other = *fault.counterpart;
  Finding finding = {.kind = "data-race"};
  std::string name = locate(places, fault, finding);
  if (name.empty())
    name = fault.array && fault.array->memory == facts::Memory::all_shared ? "shared memory" : "an array";
  constexpr std::array who = {"lanes of one warp", "threads of one block", "threads of different blocks"};
  finding.message = fmt::format("in kernel `{}`, {} race on {}", short_name(fault.launch.kernel),
                                who[static_cast<size_t>(other.distance)], name);
  if (fault.array && fault.array->size != 0) {
    const uint64_t byte = other.address - fault.array->address;
    finding.notes.push_back(fmt::format("element {} (byte {}) of {}", grouped(byte / fault.width), grouped(byte),
                                        array_phrase(places, *fault.array, finding)));
  }
  const facts::SourceLine* other_line = own_line(race.second.lines);
  finding.notes.push_back(fmt::format("{} here, and {}{}, with nothing to order the two",
                                      account_of(race.first, fault.launch), account_of(race.second, fault.launch),
                                      other_line ? where(places.of_line(*other_line), "other access", finding) : ""));
  finding.help = advice_for(race);
  if (fault.threads.count > 1)
    finding.notes.push_back(fmt::format("at least {} run into it", counted(fault.threads.count, "thread")));
  conclude(places, fault, finding);
  return finding;
}

}  // namespace

std::vector<std::pair<size_t, Finding>> race_findings(Places& places, const Faults& all) {
  std::vector<Race> races;
  for (const auto& entry : all) {
    const AccessFault& fault = entry.second;
    if (fault.kind != Kind::data_race ||
        std::ranges::any_of(all, [&](const auto& other) { return is_echo_of(fault, other.second); }))
      continue;
    Race race(entry.first, fault);
    if (!is_all_foreign(race)) races.push_back(std::move(race));
  }
  std::ranges::stable_sort(races, {}, [](const Race& race) { return std::pair(race.site(), race.vagueness()); });
  std::vector<std::pair<size_t, Finding>> findings;
  for (auto race = races.begin(); race != races.end();) {
    const auto end = std::find_if(race, races.end(), [&](const Race& other) { return other.site() != race->site(); });
    // A read whose write is not known is told by any other race of its kernel.
    const bool is_told = !race->first.writes && std::ranges::any_of(races, [&](const Race& other) {
      return other.first.writes && is_same_launch(other.fault, race->fault);
    });
    race->fault.threads.count = std::ranges::max(std::span(race, end), {}, [](const Race& each) {
                                  return each.fault.threads.count;
                                }).fault.threads.count;
    if (!is_told)
      findings.emplace_back(std::ranges::min(std::span(race, end), {}, &Race::order).order, finding_for(places, *race));
    race = end;
  }
  return findings;
}

}  // namespace cuwhy::causes
