#include "checker/copies.h"

#include <fmt/format.h>

#include <algorithm>

#include "checker/allocations.h"
#include "checker/context.h"
#include "checker/stalls.h"
#include "checker/twins.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

// Whether this side is at fault. Before the driver has refused, only what it can no longer see for itself counts.
bool report_side(const Region& region, const char* verb, bool refused) {
  const struct {
    uint64_t address, bytes;
  } extent = {region.address, region.is_memory() ? region.span() : 0};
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

bool report_either_side(const Transfer& transfer, bool refused) {
  const bool found = report_side(transfer.to, "writes", refused) || report_side(transfer.from, "reads", refused);
  if (found) mark_failure_handled();
  return found;
}

Work work_of(const Transfer& transfer) {
  return {transfer.kind == Transfer::Kind::copy ? Work::Kind::copy : Work::Kind::set, transfer.to.address,
          transfer.from.address};
}

}  // namespace

void before_transfer(const Transfer& transfer) {
  if (transfer.to.is_memory()) note_write_through(allocations().find(transfer.to.address).get());
}

CUresult transfer(std::span<const Transfer> transfers, const std::function<CUresult()>& call) {
  if (transfers.empty()) return call();
  for (const Transfer& each : transfers)
    if (report_either_side(each, false)) return CUDA_ERROR_INVALID_VALUE;
  const Transfer& first = transfers.front();
  if (!is_capturing(first.stream)) std::ranges::for_each(transfers, before_transfer);
  const CUresult status = call();
  // Another thread's launch may have refreshed its constants in between.
  for (const Transfer& each : transfers) note_write_through(allocations().find(each.to.address).get());
  if (first.kind == Transfer::Kind::copy && first.is_blocking) note_wait(status);
  collect_faults();
  if (status == CUDA_ERROR_INVALID_VALUE)
    std::ranges::find_if(transfers, [](const Transfer& each) { return report_either_side(each, true); });
  note_work(status, work_of(first));
  return status;
}

void note_refused_transfer(const Transfer& transfer, int status) {
  collect_faults();
  if (!is_fatal(status)) report_either_side(transfer, true);
  note_work(status, work_of(transfer));
}

}  // namespace cuwhy::checker
