#include "checker/unchecked.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "checker/failures.h"
#include "checker/host_memory.h"
#include "checker/memory.h"
#include "checker/texture_faults.h"
#include "checker/written.h"
#include "facts/channel.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

constexpr size_t most_suspects = 64;

facts::CallFault about_argument(const LaunchRecord& launch, facts::Parameter parameter, const char* kind,
                                std::string_view what) {
  return {.kind = kind,
          .message = fmt::format("kernel `{}` is given {} in {{parameter}}", short_name(launch.kernel->name), what),
          .call = launch.call.as_fact(),
          .launch = launch.as_fact(),
          .parameter = parameter};
}

void report_freed_argument(const LaunchRecord& launch, facts::Parameter parameter, const Allocation& freed) {
  facts::CallFault fault = about_argument(launch, parameter, "use-after-free", "an array that has been freed");
  fault.array = freed.as_fact();
  fault.help = "free the array after its last use";
  report(std::move(fault));
}

bool is_declared_pointer(const Kernel& kernel, uint32_t parameter) {
  return parameter < kernel.is_pointer.size() && kernel.is_pointer[parameter];
}

bool blame_word(const LaunchRecord& launch, facts::Parameter parameter, int status) {
  const uint64_t value = launch.word_at(parameter.index, parameter.offset);
  const AllocationRef known = allocations().find(value);
  if (known && known->state == Allocation::State::released) report_freed_argument(launch, parameter, *known);
  if (known) return known->state == Allocation::State::released;
  if (value < gpu::null_region_bytes)
    return is_declared_pointer(*launch.kernel, parameter.index) && blame_failed_call(value, launch.call);
  const std::string region = host_region_at(value);
  if (region.empty()) return false;
  facts::CallFault fault = about_argument(launch, parameter, "host-pointer-on-device", "a host pointer");
  fault.notes = {fmt::format("it points into {}, which the GPU cannot reach; the next call that waited got {}", region,
                             this_call().describe(status))};
  fault.array = host_buffer_at(value);
  fault.help = "allocate it with cudaMalloc and copy the data, or use cudaMallocManaged";
  report(std::move(fault));
  return true;
}

// Whole arguments first: a struct may have stale bytes in its padding.
bool blame_arguments(std::span<const LaunchRef> suspects, int status) {
  for (const bool in_structs : {false, true}) {
    for (const LaunchRef& launch : suspects) {
      const auto parameters = launch->parameters();
      for (uint32_t index = 0; index < parameters.size(); index++) {
        if ((parameters[index].size > 8) != in_structs) continue;
        for (uint32_t offset = 0; offset + 8 <= parameters[index].size; offset += 8)
          if (blame_word(*launch, {index, offset, in_structs}, status)) return true;
      }
    }
  }
  return false;
}

}  // namespace

void prepare_unchecked(Kernel& kernel, const std::string& reason) {
  assume_all_written();
  std::call_once(kernel.first_unchecked_launch, [&] {
    facts::send({facts::new_id(), facts::UncheckedKernel{kernel.name, reason}});
    kernel.parameters = kernel.parameters_by_driver();
    const std::vector<std::string> types = parameter_types(kernel.name);
    if (types.size() == kernel.parameters.size())
      for (const std::string& type : types) kernel.is_pointer.push_back(type.ends_with('*'));
  });
}

void note_partly_checked(const Kernel& kernel, const std::string& reason) {
  struct Told {
    std::mutex mutex;
    std::set<std::pair<const std::string*, std::string>> gaps;
  };
  Told& told = forever<Told>();
  const std::lock_guard lock(told.mutex);
  if (told.gaps.emplace(&kernel.name, reason).second)
    facts::send({facts::new_id(), facts::UncheckedKernel{kernel.name, reason, true}});
}

void note_gaps(Kernel& kernel, const gpu::Lowered& twin) {
  std::call_once(kernel.first_checked_launch, [&] {
    if (!twin.untested.empty())
      note_partly_checked(kernel,
                          fmt::format("the addresses of `{}` are not tested", fmt::join(twin.untested, "`, `")));
    if (!twin.meeting_obstacle.empty())
      note_partly_checked(kernel, "no check of barriers or masks, since " + twin.meeting_obstacle);
  });
}

void check_typed_arguments(const LaunchRecord& launch) {
  for (uint32_t index = 0; index < launch.parameters().size(); index++) {
    if (launch.parameters()[index].size != 8) continue;
    const AllocationRef known = allocations().find(launch.word_at(index, 0));
    note_write_through(known.get());
    if (known && known->state == Allocation::State::quarantined && known->holds(launch.word_at(index, 0)) &&
        is_declared_pointer(*launch.kernel, index))
      report_freed_argument(launch, {index}, *known);
  }
}

bool explain_dead_context(int status) {
  if (status != CUDA_ERROR_ILLEGAL_ADDRESS && status != CUDA_ERROR_MISALIGNED_ADDRESS &&
      status != CUDA_ERROR_INVALID_ADDRESS_SPACE)
    return false;
  if (has_reported_texture()) return true;
  std::vector<LaunchRef> suspects = recent_launches();
  std::erase_if(suspects, [](const LaunchRef& launch) {
    return launch->checked && launch->checked->twin->lowered.untested.empty();
  });
  const bool any_unchecked = !suspects.empty();
  if (!any_unchecked) suspects = recent_launches();
  suspects.resize(std::min(suspects.size(), most_suspects));
  if (suspects.empty()) return false;
  if (any_unchecked && status == CUDA_ERROR_ILLEGAL_ADDRESS && blame_arguments(suspects, status)) return true;

  const LaunchRecord& last = *suspects.front();
  report({.kind = status == CUDA_ERROR_MISALIGNED_ADDRESS ? "misaligned-access" : "invalid-pointer",
          .message = fmt::format("an access that cuwhy could not test failed with {}", this_call().describe(status)),
          .help = any_unchecked ? "build the kernel with PTX, as -arch=sm_XX does, so that cuwhy can find the access"
                                : "look for recursion that overflows the stack, or a bad texture or surface object",
          .call = last.call.as_fact(),
          .notes = {fmt::format("the latest launch that can have made it is this one, of `{}`",
                                short_name(last.kernel->name))},
          .launch = last.as_fact(),
          .consequence = this_call().as_fact()});
  return true;
}

}  // namespace cuwhy::checker
