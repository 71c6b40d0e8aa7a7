#include "checker/memory.h"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "checker/context.h"
#include "checker/coverage.h"
#include "checker/failures.h"
#include "checker/leaks.h"
#include "checker/quarantine.h"
#include "checker/streams.h"
#include "checker/tracking.h"
#include "checker/written.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::checker {

using facts::Memory;
using State = Allocation::State;

namespace {

// With a gap after each array, a pointer one past its end is not also the start of the next.
constexpr uint64_t gap = 256;
constexpr uint64_t large_page = 2 << 20;

// The driver rounds large blocks up to whole pages, so a gap after one that fills its last page costs another.
constexpr int64_t gap_budget = 256 << 20;
constinit std::atomic<int64_t> spent_on_gaps = 0;

int64_t cost_of_gap(const Allocation& allocation) { return allocation.size % large_page == 0 ? large_page : 2 * gap; }

// Pinned memory gets its last page to itself, so that all of it can be guarded.
uint64_t gap_after(const Allocation& allocation) {
  return gap + (allocation.memory == Memory::pinned ? (0 - allocation.size - gap) % getpagesize() : 0);
}

bool wants_gap(const Allocation& allocation) {
  const Memory memory = allocation.memory;
  return allocation.is_users && checks().memory && allocation.size != 0 && allocation.size < uint64_t{1} << 48 &&
         (memory == Memory::device || memory == Memory::managed || memory == Memory::pinned ||
          memory == Memory::stream_ordered) &&
         spent_on_gaps + cost_of_gap(allocation) <= gap_budget;
}

// Kernels may see host memory at another address.
void add_device_view(Allocation& allocation) {
  CUdeviceptr seen = 0;
  if (DRIVER(cuMemHostGetDevicePointer_v2)(&seen, reinterpret_cast<void*>(allocation.address), 0) != CUDA_SUCCESS ||
      seen == allocation.address)
    return;
  Allocation view = allocation;
  view.address = allocation.device_address = seen;
  view.is_users = false;
  allocations().add(std::move(view));
}

bool is_freed_by(Freeing how, Memory memory) {
  if (how != Freeing::device) return memory == (how == Freeing::host ? Memory::pinned : Memory::registered);
  return memory == Memory::device || memory == Memory::managed || memory == Memory::stream_ordered;
}

const char* how_to_free(Memory memory) {
  const bool runtime = is_inside_runtime();
  switch (memory) {
    case Memory::pinned:
      return runtime ? "free pinned memory with cudaFreeHost" : "free pinned memory with cuMemFreeHost";
    case Memory::registered:
      return runtime ? "undo cudaHostRegister with cudaHostUnregister"
                     : "undo cuMemHostRegister with cuMemHostUnregister";
    case Memory::virtual_mapping: return "undo cuMemMap with cuMemUnmap";
    case Memory::global_variable:
    case Memory::constant_variable: return "a module's variables are never freed; remove the call";
    default: return runtime ? "free it with cudaFree" : "free it with cuMemFree";
  }
}

void report_bad_free(uint64_t address, const AllocationRef& found) {
  mark_failure_handled();
  if (!found && blame_failed_call(address)) return;
  const Call call = this_call();
  facts::CallFault fault = {.kind = "invalid-free", .call = call.as_fact()};
  if (!found) {
    const std::string region = host_region_at(address);
    fault.message = region.empty() ? fmt::format("{} is given {:#x}, which was never allocated", call.api, address)
                                   : fmt::format("{} is given host memory, in {}", call.api, region);
    fault.help = region.empty() ? "pass the pointer that the allocation returned; set pointers to null until then"
                                : "release host memory as it was allocated: with free or delete, or not at all";
  } else if (!found->is_live()) {
    fault.message = fmt::format("{} frees an array that is already freed", call.api);
    fault.help = "free it once; setting the pointer to null after the first free makes the second harmless";
  } else if (address != found->address) {
    fault.message =
        fmt::format("{} is given a pointer {} into an array", call.api, counted(address - found->address, "byte"));
    fault.help = "pass the pointer that the allocation returned";
  } else {
    fault.message = fmt::format("{} is the wrong call for this kind of memory", call.api);
    fault.help = how_to_free(found->memory);
  }
  if (found) fault.array = found->as_fact();
  if (found && found->is_live()) {
    Allocation blamed = *found;
    blamed.blamed = true;
    allocations().update(blamed);
  }
  report(std::move(fault));
}

bool mark_freed(const Allocation& allocation, State state) {
  if (!allocations().free(allocation, state, this_call())) return false;
  if (const AllocationRef view =
          allocation.device_address != 0 ? allocations().find(allocation.device_address) : nullptr)
    allocations().free(*view, State::released, this_call());
  assume_written(&allocation);
  if (allocation.padding != 0) spent_on_gaps -= cost_of_gap(allocation);
  if (allocation.is_users) note_clean_up(allocation.context);
  return true;
}

// `hold` does what the free must do besides giving the memory back, and gives the event to wait for before we do.
CUresult free_or_hold(Freeing how, uint64_t address, const std::function<CUresult()>& call,
                      const std::function<CUresult(const Allocation&, CUevent&)>& hold) {
  note_other_call();
  const AllocationRef found = allocations().find(address);
  const bool is_proper = found && found->is_live() && found->address == address && is_freed_by(how, found->memory);
  if (found && found->state == State::quarantined) {
    report_bad_free(address, found);
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (is_proper && found->is_users && checks().memory && how != Freeing::unregister && !any_capture() &&
      fits_quarantine(found->size)) {
    CUevent freed_at = nullptr;
    const CUresult status = hold(*found, freed_at);
    if (status != CUDA_SUCCESS) return status;
    if (!mark_freed(*found, State::quarantined)) return free_or_hold(how, address, call, hold);
    quarantine(found, freed_at);
    return CUDA_SUCCESS;
  }
  const CUresult status = call();
  collect_faults();
  const bool refused = status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
  if (refused && address != 0 && !is_proper) report_bad_free(address, found);
  // A free that comes too late for the driver still shows that the program did not forget it.
  const bool is_gone = status == CUDA_SUCCESS || (is_proper && status == CUDA_ERROR_DEINITIALIZED);
  if (is_gone && found && found->address == address && found->memory != Memory::graph)
    mark_freed(*found, State::released);
  return status;
}

}  // namespace

CUresult with_room(const std::function<CUresult()>& call) {
  CUresult status = call();
  while (status == CUDA_ERROR_OUT_OF_MEMORY && !any_capture() && (empty_quarantine() || give_up_shadows()))
    status = call();
  return status;
}

CUresult allocate(Allocation wanted, const void* output, const Allocate& make) {
  wanted.allocated = this_call();
  wanted.is_users =
      wanted.memory != Memory::graph && (!wanted.allocated.is_vendors() || wanted.allocated.is_through_binding());
  wanted.context = current_context();
  wanted.padding = wants_gap(wanted) ? gap_after(wanted) : 0;
  CUresult status = with_room([&] { return make(wanted, wanted.padding); });
  if (status != CUDA_SUCCESS && wanted.padding != 0) status = make(wanted, wanted.padding = 0);
  if (output && !is_inside_runtime())
    note_output(status, output, wanted.size, wanted.memory == Memory::pinned || wanted.memory == Memory::managed);
  if (status != CUDA_SUCCESS || wanted.address == 0) return status;

  if (wanted.padding != 0) spent_on_gaps += cost_of_gap(wanted);
  if (wanted.memory == Memory::pinned || wanted.memory == Memory::registered) add_device_view(wanted);
  if (wanted.memory == Memory::virtual_mapping) {
    allocations().map(std::move(wanted));
  } else {
    note_unwritten(*(wanted.memory == Memory::array ? arrays() : allocations()).add(std::move(wanted)));
  }
  return status;
}

void adopt(Memory memory, uint64_t address, uint64_t size, std::string name) {
  const AllocationRef known = allocations().find(address);
  if (size == 0 || (known && known->is_live() && known->address == address && known->size == size &&
                    memory != Memory::constant_variable))
    return;
  allocations().add(
      {.memory = memory, .address = address, .size = size, .name = std::move(name), .context = current_context()});
}

AllocationRef ask_driver_about(uint64_t address) {
  if (address < gpu::null_region_bytes) return nullptr;
  Allocation range = {.memory = Memory::imported};
  std::array asked = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                      CU_POINTER_ATTRIBUTE_MAPPED};
  uint64_t is_mapped = 0;
  std::array<void*, 3> answers = {&range.address, &range.size, &is_mapped};
  DRIVER(cuPointerGetAttributes)(asked.size(), asked.data(), answers.data(), address);
  return is_mapped != 0 && range.holds(address) ? std::make_shared<Allocation>(range) : nullptr;
}

void adopt_as_driver_knows_it(uint64_t address) {
  if (const AllocationRef range = ask_driver_about(address)) adopt(Memory::imported, range->address, range->size);
}

CUresult free_memory(Freeing how, uint64_t address, const std::function<CUresult()>& call) {
  follow_coverage_to_free(address);
  // Programs count on a free to wait for the device.
  if (address != 0) note_all_ends();
  return free_or_hold(how, address, call, [](const Allocation& allocation, CUevent&) {
    const OwnWork work(allocation.context);
    const CUresult status = DRIVER(cuCtxSynchronize)();
    collect_faults();
    if (status == CUDA_ERROR_DEINITIALIZED) mark_freed(allocation, State::released);
    return status;
  });
}

CUresult free_in_stream(uint64_t address, CUstream stream, const std::function<CUresult()>& call) {
  note_free_in_stream(address, stream);
  return free_or_hold(Freeing::device, address, call, [&](const Allocation&, CUevent& freed_at) {
    const CUresult status = DRIVER(cuEventCreate)(&freed_at, CU_EVENT_DISABLE_TIMING);
    return status == CUDA_SUCCESS ? DRIVER(cuEventRecord)(freed_at, stream) : status;
  });
}

CUresult free_array(const void* handle, const std::function<CUresult()>& call) {
  const AllocationRef found = arrays().find(reinterpret_cast<uint64_t>(handle));
  if (found && !found->is_live()) {
    report_bad_free(found->address, found);
    return CUDA_ERROR_INVALID_HANDLE;
  }
  note_all_ends();
  if (found) arrays().free(*found, State::released, this_call());
  return call();
}

void note_refused_free(uint64_t address, int status) {
  const AllocationRef found = allocations().find(address);
  if (status == CUDA_ERROR_INVALID_VALUE && address != 0) report_bad_free(address, found);
  if (status != CUDA_ERROR_DEINITIALIZED) return;
  if (found) mark_freed(*found, State::released);
  if (const AllocationRef array = arrays().find(address)) arrays().free(*array, State::released, this_call());
}

std::string host_region_at(uint64_t address) {
  const std::string maps = read_file("/proc/self/maps").value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    uint64_t start = 0, end = 0;
    if (line.empty()) continue;
    const char* rest =
        std::from_chars(std::from_chars(line.begin(), line.end(), start, 16).ptr + 1, line.end(), end, 16).ptr;
    if (address < start || address >= end) continue;
    const std::string_view name = line.substr(std::min(line.find_first_of("/["), line.size()));
    if (rest[1] != 'r' || name.starts_with("/dev/") || name.starts_with("/memfd:cuwhy")) return "";
    if (name == "[stack]") return "the stack";
    return name.starts_with('/') ? fmt::format("the static data of {}", name.substr(name.rfind('/') + 1))
                                 : "memory from malloc or new";
  }
  return "";
}

}  // namespace cuwhy::checker
