#include "checker/copies.h"

#include <algorithm>
#include <cstring>

#include "checker/allocations.h"
#include "checker/context.h"
#include "checker/copy_faults.h"
#include "checker/coverage.h"
#include "checker/guards.h"
#include "checker/stalls.h"
#include "checker/streams.h"
#include "checker/twins.h"
#include "checker/written.h"

namespace cuwhy::checker {
namespace {

Work work_of(const Transfer& transfer) {
  return {transfer.kind == Transfer::Kind::copy ? Work::Kind::copy : Work::Kind::set, transfer.to.address,
          transfer.from.address};
}

// That its bytes stay unwritten is an echo. With its pointers swapped, the source was meant to be written.
void note_reported(const Transfer& transfer) {
  mark_failure_handled();
  for (const Region& side : {transfer.to, transfer.from})
    if (side.is_memory()) assume_written(allocations().find(side.address).get());
}

}  // namespace

void before_transfer(const Transfer& transfer) {
  follow_coverage(transfer);
  note_written(transfer);
  lift_guards_over(transfer.to);
  lift_guards_over(transfer.from);
  if (transfer.to.is_memory()) note_write_through(allocations().find(transfer.to.address).get());
}

CUresult transfer(std::span<const Transfer> transfers, const std::function<CUresult()>& call) {
  if (transfers.empty()) return call();
  if (std::ranges::any_of(transfers, report_hidden_faults)) {
    std::ranges::for_each(transfers, note_reported);
    return CUDA_ERROR_INVALID_VALUE;
  }
  const Transfer& first = transfers.front();
  const bool is_captured = is_capturing(first.stream);
  if (!is_captured) std::ranges::for_each(transfers, before_transfer);
  const CUresult status = call();
  // A blocking copy between devices is ordered with all the work of both.
  if (first.is_blocking && std::strstr(api_in_progress(), "Peer")) {
    note_all_ends();
  } else if (status == CUDA_SUCCESS && !is_captured) {
    note_transfers(transfers);
  }
  // Another thread's launch may have refreshed its constants in between.
  for (const Transfer& each : transfers) note_write_through(allocations().find(each.to.address).get());
  if (first.kind == Transfer::Kind::copy && first.is_blocking) note_wait(status);
  collect_faults();
  if (std::ranges::any_of(transfers, [&](const Transfer& each) { return explain_refusal(each, status); }))
    std::ranges::for_each(transfers, note_reported);
  note_work(status, work_of(first));
  return status;
}

void note_refused_transfer(const Transfer& transfer, int status) {
  collect_faults();
  if (is_failure_handled() || explain_refusal(transfer, status)) note_reported(transfer);
  note_work(status, work_of(transfer));
}

}  // namespace cuwhy::checker
