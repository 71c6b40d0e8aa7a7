#include "checker/copy_faults.h"

#include <driver_types.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "checker/failures.h"
#include "checker/host_memory.h"
#include "checker/memory.h"
#include "checker/stack_buffers.h"
#include "facts/channel.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using facts::CallFault;
using facts::Memory;
using Kind = Region::Kind;

// One side of a transfer.
struct Side : Region {
  const Region& other;
  bool is_written;

  const char* verb() const { return is_written ? "writes" : "reads"; }
  const char* name() const { return is_written ? "destination" : "source"; }
};

std::array<Side, 2> sides_of(const Transfer& transfer) {
  return {Side{transfer.to, transfer.from, true}, Side{transfer.from, transfer.to, false}};
}

// `what` follows the call's name.
CallFault invalid_copy(std::string_view what, std::string help) {
  const Call call = this_call();
  return {.kind = "invalid-copy",
          .message = fmt::format("{} {}", call.api, what),
          .help = std::move(help),
          .call = call.as_fact()};
}

std::string shape_of(const Region& region) {
  if (region.rows == 1 && region.slices == 1) return counted(region.row_bytes, "byte");
  return fmt::format("{}{} of {}{}", region.slices == 1 ? "" : counted(region.slices, "slice") + " of ",
                     counted(region.rows, "row"), counted(region.row_bytes, "byte"),
                     region.pitch == region.row_bytes ? "" : fmt::format(", {} apart", grouped(region.pitch)));
}

bool is_element_size(uint64_t larger, uint64_t smaller) {
  return std::ranges::any_of(std::array{2, 4, 8, 16}, [&](uint64_t factor) { return larger == smaller * factor; });
}

std::string help_for_overrun(const Side& side, uint64_t room) {
  if (side.has_gaps() && side.pitch == side.other.pitch && side.row_bytes * side.rows * side.slices <= room)
    return fmt::format("each side has its own pitch: for packed rows, give the {} a pitch of {}", side.name(),
                       grouped(side.row_bytes));
  if (side.slices > 1 && side.slice_pitch != 0 && room % side.slice_pitch == 0)
    return fmt::format("it holds only {}: make it {}, or give this copy an extent of its own",
                       counted(room / side.slice_pitch, "slice"), counted(side.span(), "byte"));
  if (side.rows > 1 && side.slices == 1 && side.pitch != 0 && room % side.pitch == 0)
    return fmt::format("it holds only {} at this pitch: make it {}, or correct the height or the pitch",
                       counted(room / side.pitch, "row"), counted(side.span(), "byte"));
  if (static_cast<int64_t>(side.span()) < 0)
    return "a signed size has overflowed or gone negative; compute it in size_t";
  std::string either =
      fmt::format("make the array larger, or keep to the {} that it has from there", counted(room, "byte"));
  if (!is_element_size(side.span(), room)) return either;
  return fmt::format("{}; a factor of {} suggests a size in elements where bytes are meant, or another element type",
                     either, side.span() / room);
}

uint64_t room_in(const facts::Array& array, const Region& region) {
  return array.size - std::min(array.size, region.address - array.address);
}

void report_overrun(const Side& side, const facts::Array& array, const char* noun) {
  const uint64_t room = room_in(array, side), excess = side.span() - room;
  CallFault fault = invalid_copy(fmt::format("{} {} past the end of {}", side.verb(), counted(excess, "byte"), noun),
                                 help_for_overrun(side, room));
  fault.array = array;
  fault.notes = {
      fmt::format("the call covers {}, from byte {}", shape_of(side), grouped(side.address - array.address))};
  report(std::move(fault));
}

void report_freed(const Side& side, const Allocation& freed) {
  CallFault fault =
      invalid_copy(fmt::format("{} an array that has been freed", side.verb()), "free the array after its last use");
  fault.kind = "use-after-free";
  fault.array = freed.as_fact();
  report(std::move(fault));
}

bool report_misfit(const Side& side, const Allocation& owner) {
  if (!owner.is_live()) {
    report_freed(side, owner);
    return true;
  }
  if (side.span() <= owner.end() - std::min(owner.end(), side.address)) return false;
  report_overrun(side, owner.as_fact(), "an array");
  return true;
}

void report_nowhere(const Side& side) {
  if (blame_failed_call(side.address)) return;
  const bool is_null = side.address < 4096;
  report(invalid_copy(
      is_null ? fmt::format("is given a null pointer as its {}", side.name())
              : fmt::format("is given {:#x} as its {}, where nothing is allocated", side.address, side.name()),
      "allocate it before this call, and free it after; a function that allocates must be given the pointer's "
      "address"));
}

// `cudaMemcpy(&pointer, ...)`
std::optional<std::string> help_for_pointer_to_pointer(const Region& region) {
  uint64_t held = 0;
  if (region.address % sizeof held != 0 || !is_on_own_stack(region.address)) return std::nullopt;
  std::memcpy(&held, reinterpret_cast<const void*>(region.address), sizeof held);
  const AllocationRef owner = allocations().find(held);
  const std::optional<facts::Array> buffer = host_buffer_at(held, false);
  if (!(owner && owner->is_live() && owner->address == held) && !(buffer && buffer->address == held))
    return std::nullopt;
  return "that variable holds a pointer to an array: pass the pointer itself, without `&`";
}

// These give whether the transfer would do harm. Reading too much does none while the memory is there.

bool check_stack_buffer(const Side& side) {
  const Call call = this_call();
  // In any other call the buffer may be the runtime's own.
  if (!std::strstr(call.api, "Memcpy") || side.span() == 1) return false;
  const std::optional<StackBuffer> buffer = find_stack_buffer(call, side.address, side.span());
  if (!buffer) return false;
  if (buffer->has_returned) {
    report(invalid_copy(fmt::format("{} a local variable of a function that has returned", side.verb()),
                        "keep the buffer alive until the copy: make it a std::vector that the caller owns"));
    return side.is_written;
  }
  CallFault fault = invalid_copy(
      fmt::format("{} past the end of a local variable on the host", side.verb()),
      help_for_pointer_to_pointer(side).value_or("make the variable larger, or copy no more than its sizeof"));
  fault.notes = {fmt::format("the call covers {}", shape_of(side))};
  fault.local = buffer->place;
  if (!buffer->place.leaves_frame) {
    facts::send({facts::new_id(), std::move(fault)});
    return false;
  }
  fault.notes[0] += fmt::format(", but the function's frame ends after {}", grouped(buffer->room_in_frame));
  report(std::move(fault));
  return side.is_written || !is_mapped(side.address, side.span());
}

bool check_known_buffer(const Side& side, const facts::Array& buffer) {
  if (!buffer.free && side.span() <= room_in(buffer, side)) return false;
  const facts::Array whole = host_buffer_at(side.address).value_or(buffer);
  if (buffer.free) {
    CallFault fault = invalid_copy(fmt::format("{} a host buffer that has been freed", side.verb()),
                                   "keep the buffer alive until the copy; a vector that grows moves to a new one");
    fault.array = whole;
    report(std::move(fault));
  } else {
    report_overrun(side, whole, "a host buffer");
  }
  return side.is_written ? side.span() > room_in(buffer, side) : !is_mapped(side.address, side.span());
}

bool check_host_buffer(const Side& side) {
  if (const std::optional<facts::Array> buffer = host_buffer_at(side.address, false))
    return check_known_buffer(side, *buffer);
  if (is_on_own_stack(side.address)) return check_stack_buffer(side);
  const uint64_t run = side.has_gaps() ? side.row_bytes : side.span();
  if ((is_mapped(side.address, run) && (run == side.span() || is_mapped(side.address + side.span() - run, run))) ||
      ask_driver_about(side.address))
    return false;
  if (!is_mapped(side.address, 1)) {
    report_nowhere(side);
    return true;
  }
  CallFault fault = invalid_copy(fmt::format("{} past the end of a host buffer", side.verb()),
                                 "make the buffer larger, or correct the size of the copy");
  fault.notes = {fmt::format("the call covers {}, and runs out of the process's memory", shape_of(side))};
  report(std::move(fault));
  return true;
}

// The driver takes our padding and our quarantine for the program's memory, and knows nothing of the host's.
bool check_side(const Side& side) {
  if (!side.is_memory()) return false;
  const AllocationRef owner = allocations().find(side.address);
  if (owner && owner->state != Allocation::State::released)
    return (!owner->is_live() || owner->padding != 0) && report_misfit(side, *owner);
  return side.kind != Kind::device && checks().calls && check_host_buffer(side);
}

// These give whether they have reported the reason for a refusal.

bool explain_pitch(const Side& side) {
  if (!side.is_memory()) return false;
  if (side.pitch < side.row_bytes && (side.pitch != 0 || side.rows > 1)) {
    report(
        invalid_copy(fmt::format("is given a {} pitch of {}, less than the {} of a row", side.name(),
                                 grouped(side.pitch), counted(side.row_bytes, "byte")),
                     is_element_size(side.row_bytes, side.pitch)
                         ? fmt::format("a pitch counts bytes, not elements: pass {}", grouped(side.row_bytes))
                         : "a pitch counts bytes from row to row: what cudaMallocPitch gave, or the width in bytes"));
    return true;
  }
  if (side.slices == 1 || side.pitch == 0 || side.slice_pitch / side.pitch >= side.rows) return false;
  report(invalid_copy(fmt::format("copies {} from each slice, but its {}'s slices have {}", counted(side.rows, "row"),
                                  side.name(), grouped(side.slice_pitch / side.pitch)),
                      "the last argument of make_cudaPitchedPtr is the number of rows in a slice"));
  return true;
}

bool explain_array(const Side& side) {
  if (side.kind != Kind::array) return false;
  const AllocationRef owner = arrays().find(side.address);
  if (!owner) return blame_failed_call(side.address);
  if (!owner->is_live()) return report_misfit(side, *owner);
  const std::optional<ArrayShape> shape = shape_of_array(side.address);
  if (!shape) return false;
  const std::array<uint64_t, 3> asked = {side.row_bytes, side.rows, side.slices},
                                has = {shape->size[0] * shape->element_bytes, shape->size[1], shape->size[2]};
  for (int axis = 0; axis < 3; axis++) {
    if (asked[axis] <= has[axis] && side.corner[axis] <= has[axis] - asked[axis]) continue;
    const bool is_scaled_twice = axis == 0 && asked[0] == has[0] * shape->element_bytes;
    CallFault fault = invalid_copy(
        fmt::format("{} up to {} {} of a CUDA array that has {}", side.verb(), std::array{"byte", "row", "slice"}[axis],
                    grouped(side.corner[axis] + asked[axis]), grouped(has[axis]) + (axis == 0 ? " in a row" : "")),
        is_scaled_twice ? fmt::format("where a CUDA array takes part, an extent's width counts elements: pass {}",
                                      grouped(shape->size[0]))
                        : "keep the extent and the position within the array, whose own sizes count elements");
    fault.array = owner->as_fact();
    fault.notes = {
        fmt::format("it has {} elements of {}", fmt::join(shape->size, " x "), counted(shape->element_bytes, "byte"))};
    report(std::move(fault));
    return true;
  }
  return false;
}

bool is_device_only(const Region& region) {
  const AllocationRef owner = region.is_memory() ? allocations().find(region.address) : nullptr;
  return region.kind == Kind::array || (owner && !owner->is_seen_by_host());
}

std::string help_for_direction(const Side& side, const std::optional<facts::Array>& buffer) {
  if (buffer && buffer->memory == Memory::host_stand_in)
    return "use cudaMemcpyToSymbol or cudaMemcpyFromSymbol, or take its address with cudaGetSymbolAddress";
  if (!is_device_only(side.other))
    return help_for_pointer_to_pointer(side).value_or(
        side.other.kind == Kind::none ? "set host memory with memset, or pass memory from cudaMalloc"
                                      : "pass memory from cudaMalloc; neither side is on the device");
  const char* right = side.is_written ? "DeviceToHost" : "HostToDevice";
  return fmt::format("as the pointers stand, the direction is {}; or swap them, since the destination comes first",
                     is_inside_runtime() ? fmt::format("cudaMemcpy{}", right)
                     : side.is_written   ? "that of cuMemcpyDtoH"
                                         : "that of cuMemcpyHtoD");
}

bool explain_pointer(const Side& side) {
  if (!side.is_memory()) return false;
  const AllocationRef owner = allocations().find(side.address);
  const std::optional<facts::Array> buffer = host_buffer_at(side.address);
  if (owner && (owner->is_live() || !buffer)) return report_misfit(side, *owner);
  if (ask_driver_about(side.address)) return false;
  if (blame_failed_call(side.address)) return true;
  const std::string region = host_region_at(side.address);
  if (region.empty()) report_nowhere(side);
  if (region.empty() || side.kind != Kind::device) return region.empty();
  const bool is_reversed = side.other.kind == Kind::host && is_device_only(side.other);
  CallFault fault = invalid_copy(fmt::format("{}: its {} should be on the device, but is host memory",
                                             is_reversed ? "has the wrong direction" : "does nothing", side.name()),
                                 help_for_direction(side, buffer));
  fault.array = buffer;
  if (!buffer) fault.notes = {fmt::format("it points into {}", region)};
  report(std::move(fault));
  return true;
}

bool is_about_arguments(int status) {
  return status == cudaErrorInvalidValue || status == cudaErrorInvalidPitchValue || status == cudaErrorInvalidSymbol ||
         status == cudaErrorInvalidMemcpyDirection || status == cudaErrorInvalidResourceHandle ||
         status == cudaErrorContextIsDestroyed;
}

}  // namespace

bool report_hidden_faults(const Transfer& transfer) { return std::ranges::any_of(sides_of(transfer), check_side); }

bool explain_refusal(const Transfer& transfer, int status) {
  if (!is_about_arguments(status)) return false;
  if (status == cudaErrorInvalidMemcpyDirection) {
    report(invalid_copy("is given a direction that it cannot take",
                        "a symbol or a CUDA array is on the device; cudaMemcpyDefault works the direction out"));
    return true;
  }
  return std::ranges::any_of(std::array{explain_array, explain_pitch, explain_pointer},
                             [&](auto explain) { return std::ranges::any_of(sides_of(transfer), explain); });
}

bool explain_refused_symbol(uint64_t symbol, uint64_t offset, uint64_t bytes, int status) {
  std::optional<facts::Array> variable = host_buffer_at(symbol);
  const bool is_stand_in = variable && variable->memory == Memory::host_stand_in;
  if (is_stand_in) variable->memory = Memory::global_variable;
  if (status == cudaErrorInvalidValue && is_stand_in && (offset > variable->size || bytes > variable->size - offset)) {
    const Region none, part = {Kind::device, symbol + offset, bytes};
    report_overrun({part, none, std::strstr(api_in_progress(), "ToSymbol") != nullptr}, *variable, "a symbol");
    return true;
  }
  // The runtime also says this of a variable whose module it could not load.
  if (status != cudaErrorInvalidSymbol || (is_stand_in && symbol == variable->address)) return false;
  CallFault fault = invalid_copy(
      "is given a symbol that is not a __device__ or __constant__ variable",
      is_stand_in ? fmt::format("pass the whole variable, and {} as the offset", grouped(symbol - variable->address))
      : allocations().find(symbol) ? "that is an allocation: copy it with cudaMemcpy"
                                   : "pass the variable itself: not its name in quotes, nor its address with `&`");
  if (is_stand_in) fault.array = variable;
  report(std::move(fault));
  return true;
}

}  // namespace cuwhy::checker
