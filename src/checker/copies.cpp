#include "checker/copies.h"

#include <fmt/format.h>

#include "checker/allocations.h"
#include "checker/context.h"
#include "checker/stalls.h"
#include "checker/twins.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

// Whether this side is at fault. Before the driver has refused, only what it can no longer see for itself counts.
bool report_side(Extent extent, const char* verb, bool refused) {
  const AllocationRef owner = extent.bytes != 0 ? allocations().find(extent.address) : nullptr;
  if (!owner) return refused && extent.bytes != 0 && blame_failed_call(extent.address);
  const uint64_t room = owner->end() - std::min(owner->end(), extent.address);
  if (owner->is_live() && extent.bytes <= room) return false;
  const bool hidden_from_driver =
      owner->is_live() ? owner->padding != 0 : owner->state == Allocation::State::quarantined;
  if (!refused && !hidden_from_driver) return false;

  const Call call = this_call();
  facts::CallFault fault = {.call = call.as_fact(), .array = owner->as_fact()};
  if (owner->is_live()) {
    fault.kind = "invalid-copy";
    fault.message = fmt::format("{} {} {} past the end of an array", call.api, verb,
                                counted(extent.address + extent.bytes - owner->end(), "byte"));
    fault.notes = {fmt::format("it spans {} from byte {}, so it fails and does nothing", counted(extent.bytes, "byte"),
                               grouped(extent.address - owner->address))};
    fault.help = fmt::format("make the array larger, or keep to the {} that it has from there", counted(room, "byte"));
  } else {
    fault.kind = "use-after-free";
    fault.message = fmt::format("{} {} an array that has been freed", call.api, verb);
    fault.help = "free the array after its last use";
  }
  report(std::move(fault));
  return true;
}

bool report_either_side(Extent to, Extent from, bool refused) {
  const bool found = report_side(to, "writes", refused) || report_side(from, "reads", refused);
  if (found) mark_failure_handled();
  return found;
}

}  // namespace

Extent rows_at(uint64_t address, uint64_t pitch, uint64_t row_bytes, uint64_t rows) {
  return {address, rows == 0 || row_bytes == 0 ? 0 : (rows - 1) * pitch + row_bytes};
}

CUresult transfer(Work::Kind kind, Extent to, Extent from, const std::function<CUresult()>& call) {
  if (report_either_side(to, from, false)) return CUDA_ERROR_INVALID_VALUE;
  const CUresult status = call();
  note_write_through(allocations().find(to.address).get());
  if (kind == Work::Kind::copy && std::string_view(api_in_progress()).find("Async") == std::string_view::npos)
    note_wait(status);
  collect_faults();
  if (status == CUDA_ERROR_INVALID_VALUE) report_either_side(to, from, true);
  note_work(status, {kind, to.address, from.address});
  return status;
}

void note_refused_transfer(Work::Kind kind, Extent to, Extent from, int status) {
  collect_faults();
  if (!is_fatal(status)) report_either_side(to, from, true);
  note_work(status, {kind, to.address, from.address});
}

}  // namespace cuwhy::checker
