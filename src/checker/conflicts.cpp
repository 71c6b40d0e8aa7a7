#include "checker/conflicts.h"

#include <algorithm>

#include "gpu/watch.h"

namespace cuwhy::checker {
namespace {

using facts::AccessFault;
using facts::Counterpart;
using gpu::Failure;
using Kind = AccessFault::Kind;

Counterpart::Manner manner_of(uint32_t kind) {
  using enum Counterpart::Manner;
  constexpr std::array manners = {atomic,          narrow_atomic, atomic,          narrow_atomic,
                                  volatile_shared, plain,         volatile_shared, plain};
  return manners[kind];
}

uint64_t threads_in_block(const facts::Launch& launch) {
  return std::max(launch.block[0] * launch.block[1] * launch.block[2], 1U);
}

Counterpart with_own_thread(const gpu::Record& record, const facts::Launch& launch) {
  return {.own_block = coordinates(record.own_thread / threads_in_block(launch), launch.grid),
          .own_thread = coordinates(record.own_thread % threads_in_block(launch), launch.block)};
}

Counterpart other_access(const gpu::Record& record, const facts::Launch& launch, const gpu::Lowered& lowered) {
  const gpu::Cell cell = gpu::unpacked(record.other);
  const uint64_t own_block = record.own_thread / threads_in_block(launch);
  const uint64_t own_thread = record.own_thread % threads_in_block(launch);
  const bool in_shared = record.window == gpu::Window::shared;
  const bool is_same_block = in_shared || cell.block == own_block % gpu::block_numbers;
  const bool is_vague = cell.written != 0;

  Counterpart other = with_own_thread(record, launch);
  if (cell.site != gpu::unknown_site && cell.site < lowered.sites.size()) other.lines = lowered.sites[cell.site].lines;
  other.direction = (cell.kind & 2) != 0 ? facts::Direction::write : facts::Direction::read;
  other.manner = manner_of(cell.kind);
  other.own_manner = manner_of(record.what >> gpu::what_kind_shift & 7);
  other.distance = !is_same_block || (is_vague && cell.spread == gpu::whole_grid) ? Counterpart::Distance::grid
                   : cell.thread / 32 != own_thread / 32 || (is_vague && cell.spread == gpu::one_block)
                       ? Counterpart::Distance::block
                       : Counterpart::Distance::warp;
  other.address = record.bounds.low + record.position;
  other.has_fences = lowered.usage.has_releases;
  if (is_vague) return other;
  other.thread = coordinates(cell.thread, launch.block);
  if (is_same_block || uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2] <= gpu::block_numbers)
    other.block = is_same_block ? other.own_block : coordinates(cell.block, launch.grid);
  return other;
}

// The threads that report are those at another barrier. The finding stands at the one that they passed by.
bool describe_barrier(AccessFault& fault, const gpu::Record& record, const gpu::Lowered& lowered, uint32_t site) {
  const auto own = std::ranges::find(lowered.suspects, site, &plan::Suspect::site);
  const uint32_t own_code = own == lowered.suspects.end() ? 0 : own->code;
  const auto fits = [&](const plan::Suspect& other) { return (other.code | own_code) == record.what; };
  auto missed = std::ranges::find_if(lowered.suspects, fits);
  if (missed == lowered.suspects.end())
    missed = std::ranges::find_if(lowered.suspects,
                                  [&](const auto& other) { return (other.code & record.what & ~own_code) != 0; });
  if (missed == lowered.suspects.end()) return false;
  fault.counterpart = with_own_thread(record, fault.launch);
  fault.counterpart->lines = std::exchange(fault.lines, lowered.sites[missed->site].lines);
  fault.counterpart->branch = missed->branch;
  return true;
}

Counterpart absent_lanes(const gpu::Record& record, const facts::Launch& launch, const gpu::Lowered& lowered,
                         uint32_t site) {
  Counterpart lanes = with_own_thread(record, launch);
  lanes.mask = static_cast<uint32_t>(record.other);
  lanes.missing_lanes = static_cast<uint32_t>(record.other >> 32);
  if (const auto own = std::ranges::find(lowered.suspects, site, &plan::Suspect::site); own != lowered.suspects.end())
    lanes.branch = own->branch;
  return lanes;
}

}  // namespace

Failure failure_of(const gpu::Record& record) {
  return static_cast<Failure>(record.key % (1U << gpu::key_caller_shift));
}

facts::Dim3 coordinates(uint64_t index, const facts::Dim3& size) {
  if (size[0] == 0) return {};
  return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

bool describe_conflict(AccessFault& fault, const gpu::Record& record, const gpu::Lowered& lowered, uint32_t site) {
  const Failure failure = failure_of(record);
  fault.only_staged = failure == Failure::staged_read || failure == Failure::staged_value;
  fault.only_copied = (record.what & gpu::what_only_copied) != 0;
  if (const uint32_t width = record.what & gpu::what_width; fault.width == 0 && failure < Failure::barriers_differ) {
    // The site is a call that stands for an atomic.
    fault.width = std::max(width, 1U);
    fault.direction = facts::Direction::update;
  }
  fault.as_address = failure == Failure::unset_address;
  switch (failure) {
    case Failure::race:
      fault.kind = Kind::data_race;
      fault.counterpart = other_access(record, fault.launch, lowered);
      return true;
    case Failure::unset_read:
    case Failure::staged_read: fault.kind = Kind::uninitialized_read; return true;
    case Failure::barriers_differ:
      fault.kind = Kind::barrier_divergence;
      return describe_barrier(fault, record, lowered, site);
    case Failure::not_in_mask:
    case Failure::lanes_absent:
      fault.kind = Kind::warp_mask;
      fault.counterpart = absent_lanes(record, fault.launch, lowered, site);
      return true;
    default: fault.kind = Kind::uninitialized_value; return true;
  }
}

}  // namespace cuwhy::checker
