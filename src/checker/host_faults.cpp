#include "checker/host_faults.h"

#include <fmt/format.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "checker/allocations.h"
#include "checker/guards.h"
#include "checker/lifetime.h"
#include "checker/sampler.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

constinit struct sigaction before = {};

const char* verb_of([[maybe_unused]] const void* context) {
#ifdef __x86_64__
  constexpr greg_t write_bit = 2;
  return (static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & write_bit) != 0 ? "writes" : "reads";
#else
  return "uses";
#endif
}

// The faulting instruction, or the CUDA call that it is part of.
facts::Call faulting_code(const void* context) {
  const CallScope scope("host code", reinterpret_cast<const void*>(interrupted_address(context)));
  facts::Call call = this_call().as_fact();
  // Frames are taken for return addresses, which lie after their instruction.
  if (scope.is_outermost() && !call.stack.empty() && !call.stack[0].is_python()) call.stack[0].address++;
  return call;
}

void report_unreachable(const Allocation& owner, uint64_t address, const void* context) {
  facts::CallFault fault = {.call = faulting_code(context), .array = owner.as_fact()};
  const std::string access = fmt::format("{} {}", fault.call.api, verb_of(context));
  fault.notes = {
      fmt::format("the access is to byte {}, and ends in a segmentation fault", grouped(address - owner.address))};
  if (owner.is_seen_by_host()) {
    fault.kind = "use-after-free";
    fault.message = access + " an array that has been freed";
    fault.help = "free the array after its last use";
  } else {
    fault.kind = "device-pointer-on-host";
    fault.message = access + " device memory, which the host cannot reach";
    fault.help = api_in_progress()[0] != 0
                     ? "give this call a variable on the host, and copy that to or from the device with cudaMemcpy"
                     : "copy the data with cudaMemcpy and release it with cudaFree, or use cudaMallocManaged";
  }
  report(std::move(fault));
}

void report_early(const Guard& guard, uint64_t address, const void* context) {
  const AllocationRef owner = allocations().find(address);
  // The driver knows when it may look.
  if (!owner || api_in_progress()[0] != 0) return;
  const facts::Call call = faulting_code(context);
  if (std::ranges::all_of(call.stack, facts::is_runtime_binary, &facts::Frame::binary)) return;
  report(
      {.kind = "stream-race",
       .message = fmt::format("host code {} pinned memory while {} may still be {} it", verb_of(context),
                              guard.copy.api, guard.is_written ? "filling" : "reading"),
       .help = "wait first: call cudaStreamSynchronize on the copy's stream, or cudaEventSynchronize on a later event",
       .call = call,
       .notes = {fmt::format("the first access is to byte {}", grouped(address - owner->address)),
                 "the host has not waited for that copy, started"},
       .array = owner->as_fact(),
       .earlier = guard.copy.as_fact()});
}

// Gives whether the access can be made again. The fault is the thread's own doing, so outside our code it holds none of
// our locks; and nothing is allocated unless the address is CUDA's.
bool handle(uint64_t address, const void* context) {
  const std::optional<Guard> guard = take_guard_at(address);
  if (guard && !is_forked_copy()) report_early(*guard, address, context);
  if (have_guards_changed()) return true;
  if (is_forked_copy()) return false;
  const AllocationRef owner = allocations().find(address);
  const bool is_gone = owner && owner->state == Allocation::State::released;
  if (owner && owner->memory != facts::Memory::registered && (is_gone || !owner->is_seen_by_host()))
    report_unreachable(*owner, address, context);
  return false;
}

void on_fault(int signal, siginfo_t* about, void* context) {
  const int saved_errno = errno;
  const bool is_sent = about->si_code <= 0;
  bool is_over = false;
  try {
    is_over = !is_sent && handle(reinterpret_cast<uint64_t>(about->si_addr), context);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the fault takes its course
  }
  errno = saved_errno;
  if (is_over) return;
  const bool has_handler = before.sa_handler != SIG_DFL && before.sa_handler != SIG_IGN;
  if (has_handler && (before.sa_flags & SA_RESETHAND) == 0)
    return (before.sa_flags & SA_SIGINFO) != 0 ? before.sa_sigaction(signal, about, context)
                                               : before.sa_handler(signal);
  // The instruction faults again.
  sigaction(signal, &before, nullptr);
  if (is_sent) raise(signal);
}

}  // namespace

void watch_host_faults() {
  static constinit std::atomic<bool> started = false;
  if (!(checks().memory || checks().streams) || started.exchange(true)) return;
  sigaction(SIGSEGV, nullptr, &before);
  struct sigaction action = before;
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | (before.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART));
  sigaction(SIGSEGV, &action, nullptr);
}

bool sees_host_faults() {
  struct sigaction action = {};
  return sigaction(SIGSEGV, nullptr, &action) == 0 && action.sa_sigaction == on_fault;
}

}  // namespace cuwhy::checker
