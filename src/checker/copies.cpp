#include "checker/copies.h"

#include <algorithm>

#include "checker/allocations.h"
#include "checker/context.h"
#include "checker/copy_faults.h"
#include "checker/coverage.h"
#include "checker/stalls.h"
#include "checker/twins.h"
#include "checker/written.h"

namespace cuwhy::checker {
namespace {

Work work_of(const Transfer& transfer) {
  return {transfer.kind == Transfer::Kind::copy ? Work::Kind::copy : Work::Kind::set, transfer.to.address,
          transfer.from.address};
}

}  // namespace

void before_transfer(const Transfer& transfer) {
  follow_coverage(transfer);
  note_written(transfer);
  if (transfer.to.is_memory()) note_write_through(allocations().find(transfer.to.address).get());
}

CUresult transfer(std::span<const Transfer> transfers, const std::function<CUresult()>& call) {
  if (transfers.empty()) return call();
  if (std::ranges::any_of(transfers, report_hidden_faults)) {
    mark_failure_handled();
    return CUDA_ERROR_INVALID_VALUE;
  }
  const Transfer& first = transfers.front();
  if (!is_capturing(first.stream)) std::ranges::for_each(transfers, before_transfer);
  const CUresult status = call();
  // Another thread's launch may have refreshed its constants in between.
  for (const Transfer& each : transfers) note_write_through(allocations().find(each.to.address).get());
  if (first.kind == Transfer::Kind::copy && first.is_blocking) note_wait(status);
  collect_faults();
  if (std::ranges::any_of(transfers, [&](const Transfer& each) { return explain_refusal(each, status); }))
    mark_failure_handled();
  note_work(status, work_of(first));
  return status;
}

void note_refused_transfer(const Transfer& transfer, int status) {
  collect_faults();
  if (!is_failure_handled() && explain_refusal(transfer, status)) mark_failure_handled();
  note_work(status, work_of(transfer));
}

}  // namespace cuwhy::checker
