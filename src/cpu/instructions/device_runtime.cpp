// The runtime's functions that a kernel can call, under the names that nvcc has given them since CUDA 12.
#include <driver_types.h>

#include <algorithm>

#include "cpu/engine/children.h"
#include "cpu/instructions/caller.h"
#include "support/forever.h"
#include "target/statuses.h"

namespace cuwhy::cpu {
namespace {

constexpr u64 tail_launch_stream = 3, any_handle = 0x100;

int& last_error(const Caller& caller) {
  const Warp& warp = caller.warp;
  const auto& [x, y, z] = warp.block->index;
  return warp.grid->children->last_error({u64{x} << 32 | y << 16 | z, warp.index * warp_size + caller.lane});
}

u64 status_of(const Caller& caller, bool succeeded, cudaError_t otherwise) {
  return succeeded ? cudaSuccess : last_error(caller) = otherwise;
}

void give_result(const Caller& caller, u64 value) {
  locate(caller.warp, caller.lane, Space::generic, caller.argument(0), sizeof value, writable).set(value);
}

u64 prepare_launch(const Caller& caller) {
  const auto extent = [&](size_t index) {
    return Extent{caller.slot(caller.site.arguments[index]).get<std::array<u32, 3>>()};
  };
  const u64 arguments =
      caller.warp.grid->children->prepare(caller.argument(0), extent(1), extent(2), caller.argument(3));
  status_of(caller, arguments != 0, cudaErrorInvalidConfiguration);
  return arguments;
}

u64 launch(const Caller& caller) {
  const bool is_tail = caller.argument(1) == tail_launch_stream;
  return status_of(caller, caller.warp.grid->children->submit(caller.argument(0), is_tail), cudaErrorInvalidValue);
}

// Children run in the order of their launches, so streams and events have nothing to hold or to do.
u64 create_handle(const Caller& caller) {
  give_result(caller, any_handle);
  return cudaSuccess;
}
u64 keep_order(const Caller&) { return cudaSuccess; }

u64 allocate(const Caller& caller) {
  const u64 address = allocate_on_heap(*caller.warp.grid, caller.argument(1), 0);
  give_result(caller, address);
  return status_of(caller, address != 0, cudaErrorMemoryAllocation);
}

u64 release(const Caller& caller) {
  return status_of(caller, release_on_heap(*caller.warp.grid, caller.argument(0)), cudaErrorInvalidValue);
}

u64 take_error(const Caller& caller) { return std::exchange(last_error(caller), cudaSuccess); }
u64 peek_at_error(const Caller& caller) { return last_error(caller); }

template <std::string_view target::Status::* field>
u64 describe_error(const Caller& caller) {
  struct Texts {
    std::mutex mutex;
    std::map<std::string_view, u64> addresses;
  };
  const auto* const status = target::find_status(target::Api::runtime, static_cast<int>(caller.argument(0)));
  const std::string_view text = status != nullptr ? status->*field : "unrecognized error code";
  const std::lock_guard lock(forever<Texts>().mutex);
  u64& address = forever<Texts>().addresses[text];
  if (address != 0) return address;
  AddressSpace& memory = caller.warp.grid->memory;
  address = memory.allocate(AddressSpace::Area::device, text.size() + 1);
  *std::ranges::copy(text, memory.backing(address)).out = '\0';
  return address;
}

constexpr auto calls = std::to_array<SystemCall>({
    {"GetParameterBufferV2", 4, call_per_lane<prepare_launch>},
    {"LaunchDeviceV2", 2, call_per_lane<launch>},
    {"StreamCreateWithFlags", 2, call_per_lane<create_handle>},
    {"StreamDestroy", 1, call_per_lane<keep_order>},
    {"StreamWaitEvent", 3, call_per_lane<keep_order>},
    {"EventCreateWithFlags", 2, call_per_lane<create_handle>},
    {"EventRecord", 2, call_per_lane<keep_order>},
    {"EventRecordWithFlags", 3, call_per_lane<keep_order>},
    {"EventDestroy", 1, call_per_lane<keep_order>},
    {"Malloc", 2, call_per_lane<allocate>},
    {"Free", 1, call_per_lane<release>},
    {"GetLastError", 0, call_per_lane<take_error>},
    {"PeekAtLastError", 0, call_per_lane<peek_at_error>},
    {"GetErrorName", 1, call_per_lane<describe_error<&target::Status::name>>},
    {"GetErrorString", 1, call_per_lane<describe_error<&target::Status::meaning>>},
});

}  // namespace

const SystemCall* device_runtime_call(std::string_view name) {
  constexpr std::string_view prefix = "__cudaCDP2", per_thread = "_ptsz";
  if (!name.starts_with(prefix)) return nullptr;
  name.remove_prefix(prefix.size());
  if (name.ends_with(per_thread)) name.remove_suffix(per_thread.size());
  const auto* const found = std::ranges::find(calls, name, &SystemCall::name);
  return found != calls.end() ? found : nullptr;
}

}  // namespace cuwhy::cpu
