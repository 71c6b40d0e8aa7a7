#include "checker/faults.h"

#include <fmt/format.h>

#include <algorithm>

#include "checker/conflicts.h"
#include "checker/failures.h"
#include "checker/host_memory.h"
#include "checker/indexing.h"
#include "checker/launch_log.h"
#include "checker/memory.h"
#include "facts/channel.h"
#include "facts/obstacle.h"

namespace cuwhy::checker {
namespace {

using facts::AccessFault;
using facts::Memory;
using gpu::Record;
using Kind = AccessFault::Kind;
using Pointer = LaunchRecord::Pointer;

// An address this close to an array is taken to have come from it.
constexpr uint64_t near = 512;

bool has_bounds(const Record& record) { return record.bounds.high != gpu::unknown_high; }
uint64_t address_at(const Record& record, int64_t position) {
  return position + (has_bounds(record) ? record.bounds.low : 0);
}

LaunchRef launch_of(const Record& record, const Twin& twin) {
  if (LaunchRef launch = find_launch(record.launch)) return launch;
  // A function that is called through a pointer does not know its launch.
  const std::vector<LaunchRef> recent = recent_launches();
  const auto latest = std::ranges::find_if(
      recent, [&](const LaunchRef& launch) { return launch->checked && launch->checked->twin.get() == &twin; });
  return latest == recent.end() ? nullptr : *latest;
}

// The argument that the access went through: the one that the plan names, or else one that fits the evidence.
const Pointer* argument_of(const Record& record, const plan::Site& site, const LaunchRecord& launch) {
  const auto first = [&](auto fits) {
    const auto found = std::ranges::find_if(launch.pointers, fits);
    return found == launch.pointers.end() ? nullptr : &*found;
  };
  if (site.parameter >= 0)
    return first([&](const Pointer& pointer) {
      return std::cmp_equal(pointer.parameter.index, site.parameter) &&
             std::cmp_equal(pointer.parameter.offset, site.parameter_offset);
    });
  if (has_bounds(record)) return first([&](const Pointer& pointer) { return pointer.bounds.low == record.bounds.low; });
  const Pointer* closest = nullptr;
  for (const Pointer& pointer : launch.pointers) {
    const bool fits =
        pointer.bounds.high == gpu::unknown_high && record.lowest - pointer.value < gpu::null_region_bytes;
    if (fits && !site.loaded_pointer && (!closest || pointer.value > closest->value)) closest = &pointer;
  }
  return closest;
}

// A pointer that went through memory, as under -G, has lost its name; but only one argument may lead to its array.
std::optional<facts::Parameter> only_argument_into(const facts::Array& array, const LaunchRecord& launch) {
  std::vector<facts::Parameter> found;
  for (uint32_t index = 0; index < launch.parameters().size(); index++) {
    const uint32_t size = launch.parameters()[index].size;
    for (uint32_t offset = 0; offset + 8 <= size; offset += 8)
      if (launch.word_at(index, offset) - array.address < array.size) found.push_back({index, offset, size > 8});
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

gpu::Window window_of(Memory memory) {
  if (memory == Memory::constant_variable) return gpu::Window::constant;
  return memory == Memory::local_frame || memory == Memory::local_variable ? gpu::Window::local : gpu::Window::shared;
}

// Outside global memory, all that the device can tell of an array is its size.
facts::Array variable_of(const Record& record, const plan::Site& site, const Twin& twin, uint64_t dynamic_bytes) {
  const uint64_t size = record.bounds.high - record.bounds.low;
  std::vector<plan::NamedArray> candidates = site.array ? std::vector{*site.array} : twin.lowered.arrays;
  std::erase_if(candidates, [&](const plan::NamedArray& array) {
    return !site.array && (window_of(array.memory) != record.window ||
                           (array.memory == Memory::dynamic_shared ? dynamic_bytes : array.size) != size);
  });
  const Memory unnamed = record.window == gpu::Window::shared  ? Memory::all_shared
                         : record.window == gpu::Window::local ? Memory::local_frame
                                                               : Memory::constant_variable;
  return {.memory = candidates.empty() ? unnamed : candidates[0].memory,
          .address = static_cast<uint64_t>(record.bounds.low),
          .size = size,
          .name = candidates.size() == 1 ? candidates[0].name : ""};
}

// Outside global memory, the record has only the start of the variable. A record without an array starts at 0.
std::optional<facts::Array> tracked_array(const Record& record, const plan::Site& site, const Pointer* argument,
                                          uint64_t dynamic_bytes) {
  const auto start = static_cast<uint64_t>(record.bounds.low);
  if (record.window == gpu::Window::global) {
    const AllocationRef owner = argument && start != 0 ? argument->allocation : allocations().find(start);
    std::optional<facts::Array> array = owner ? std::optional(owner->as_fact()) : std::nullopt;
    if (array) array->free.reset();
    return array;
  }
  if (record.window == gpu::Window::local)
    return facts::Array{Memory::local_frame, start, 0, 0, 0, site.array ? site.array->name : ""};
  if (!site.array) return facts::Array{Memory::all_shared, start};
  return facts::Array{
      site.array->memory, start, site.array->memory == Memory::dynamic_shared ? dynamic_bytes : site.array->size, 0, 0,
      site.array->name};
}

void place_against_bounds(AccessFault& fault, const Record& record, const Pointer* argument) {
  AllocationRef owner = argument && argument->allocation ? argument->allocation : allocations().find(record.bounds.low);
  // Arrays that touch share their bounds.
  if (!(argument && argument->allocation) && owner && fault.highest_address >= owner->end() &&
      static_cast<int64_t>(owner->end()) < record.bounds.high)
    owner = allocations().find(record.bounds.high - 1);
  fault.array = owner ? owner->as_fact()
                      : facts::Array{Memory::heap, static_cast<uint64_t>(record.bounds.low),
                                     static_cast<uint64_t>(record.bounds.high - record.bounds.low)};
  if (record.bounds.low == record.bounds.high) {
    fault.kind = Kind::use_after_free;
    return;
  }
  fault.array->free.reset();
  for (const uint64_t address : {fault.lowest_address, fault.highest_address})
    if (const AllocationRef hit = allocations().array_at(address); hit && hit->address != fault.array->address)
      fault.victim = hit->as_fact();
}

void place_by_address(AccessFault& fault) {
  const uint64_t address = fault.lowest_address;
  const AllocationRef nearby = allocations().nearest(address, near);
  if (nearby && (nearby->is_live() ? !nearby->holds(address) && nearby->padding != 0 : true)) {
    fault.kind = nearby->is_live() ? Kind::out_of_bounds : Kind::use_after_free;
    fault.array = nearby->as_fact();
    return;
  }
  fault.host_region = host_region_at(address);
  fault.kind = fault.host_region.empty() ? Kind::invalid_pointer : Kind::host_pointer;
  if (fault.kind == Kind::host_pointer) fault.array = host_buffer_at(address);
  // The program may well have freed it since the launch.
  if (fault.array) fault.array->free.reset();
}

void fill_in_counts(AccessFault& fault, const Record& record) {
  fault.lowest_address = address_at(record, record.lowest);
  fault.highest_address = address_at(record, record.highest);
  fault.accesses = record.accesses;
  fault.later_accesses = record.all_accesses - std::min(record.accesses, record.all_accesses);
  fault.ended = record.ended != 0;
  const facts::Dim3& block = fault.launch.block;
  const uint64_t block_size = std::max(block[0] * block[1] * block[2], 1U);
  fault.threads = {record.threads, coordinates(record.first_thread / block_size, fault.launch.grid),
                   coordinates(record.first_thread % block_size, block), std::to_array(record.lowest_thread),
                   std::to_array(record.highest_thread)};
}

// Nothing for an echo of a call that failed.
std::optional<AccessFault> describe(const Record& record, const Twin& twin, uint32_t number) {
  const plan::Site& site = twin.lowered.sites[number];
  const gpu::Failure failure = failure_of(record);
  AccessFault fault = {
      .kind = failure == gpu::Failure::misaligned ? Kind::misaligned : Kind::out_of_bounds,
      .launch = {.kernel = twin.lowered.kernels[0].name, .definition = twin.lowered.kernels[0].definition},
      .launch_serial = record.launch,
      .lines = site.lines,
      .function = site.function,
      .direction = site.direction,
      .width = site.width,
      .loaded_pointer = site.loaded_pointer};
  if (const uint32_t caller = static_cast<uint32_t>(record.key) >> gpu::key_caller_shift;
      caller != 0 && failure != gpu::Failure::race)
    fault.lines.insert(fault.lines.end(), twin.lowered.sites[caller - 1].lines.begin(),
                       twin.lowered.sites[caller - 1].lines.end());
  const LaunchRef launch = launch_of(record, twin);
  const Pointer* argument =
      launch && record.window == gpu::Window::global ? argument_of(record, site, *launch) : nullptr;
  if (launch) fault.launch = launch->as_fact();
  if (launch) fault.indexing = send_indexing(*launch);
  if (argument) fault.parameter = argument->parameter;
  fill_in_counts(fault, record);

  if (failure >= gpu::Failure::race) {
    if (!describe_conflict(fault, record, twin.lowered, number)) return std::nullopt;
    fault.array = tracked_array(record, site, argument, fault.launch.shared_bytes);
  } else if (record.window != gpu::Window::global) {
    fault.array = variable_of(record, site, twin, fault.launch.shared_bytes);
  } else if (has_bounds(record)) {
    place_against_bounds(fault, record, argument);
  } else {
    if (blame_failed_call(argument ? argument->value : fault.lowest_address, launch ? launch->call : Call()))
      return std::nullopt;
    place_by_address(fault);
  }
  if (!fault.parameter && launch && fault.array && fault.array->allocation)
    fault.parameter = only_argument_into(*fault.array, *launch);
  return fault;
}

}  // namespace

void FaultReporter::report(const Record& record, const Twin& twin) {
  const uint64_t site = (record.key >> gpu::key_site_shift) - twin.first_site;
  // A kernel that is still running may have opened the record and not yet filled it.
  if (site >= twin.lowered.sites.size() || record.lowest > record.highest || record.first_thread == ~0ULL) return;
  const auto [entry, is_new] = known_.try_emplace(record.key);
  Known& known = entry->second;
  if (is_new) {
    std::optional<AccessFault> fault = describe(record, twin, site);
    if (!fault) return;
    if (fault->kind == Kind::invalid_pointer && !allocations().find(fault->lowest_address) &&
        ask_driver_about(fault->lowest_address)) {
      facts::report_obstacle(
          fmt::format(
              "kernel `{}` uses memory that was allocated where cuwhy cannot see, and those accesses were suppressed",
              fault->launch.kernel),
          "pass that pointer as an argument of the kernel, or run with --check calls");
      return;
    }
    known = {facts::new_id(), 0, std::move(*fault)};
  }
  if (known.id == 0) return;
  const facts::Threads before = known.fault.threads;
  fill_in_counts(known.fault, record);
  // A running kernel may yet find a lower pair of threads, and each run is to name the same.
  if (known.fault.kind == Kind::data_race) describe_conflict(known.fault, record, twin.lowered, site);
  if (std::exchange(known.all_accesses, record.all_accesses) != record.all_accesses ||
      before.count != known.fault.threads.count || known.fault.ended)
    facts::send({known.id, known.fault});
}

}  // namespace cuwhy::checker
