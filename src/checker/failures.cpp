#include "checker/failures.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "checker/context.h"
#include "checker/library_failures.h"
#include "checker/unchecked.h"
#include "checker/written.h"
#include "facts/channel.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

constexpr size_t most_remembered = 256;

struct FailedOutput {
  Call call;
  int status;
  const void* output;
  uint64_t value, bytes;
  uint64_t provisional_fact;
  bool is_reported;
};

struct FailedWork {
  Call call;
  int status;
  Work work;
  uint64_t fact = 0;  // once the program has carried on, or at once for a mistake of a kind of its own
  bool was_noticed = false, was_followed = false;
};

struct Failures {
  std::mutex mutex;
  std::deque<FailedOutput> outputs;
  std::deque<FailedWork> work;
};
constinit std::atomic<bool> any_failure = false, context_is_dead = false;

template <class T>
void remember(std::deque<T>& list, T failure) {
  if (list.size() == most_remembered) list.pop_front();
  list.push_back(std::move(failure));
  any_failure = true;
}

void withdraw(uint64_t fact) {
  if (fact != 0) facts::send({fact, facts::Withdrawn()});
}

facts::CallFault unchecked_status(const FailedOutput& failed, std::string_view sequel) {
  facts::CallFault fault = {
      .kind = "api-error",
      .message = fmt::format("{} failed with {}, and {}", failed.call.api, failed.call.describe(failed.status), sequel),
      .help = fmt::format("check the status that {} returns", failed.call.api),
      .call = failed.call.as_fact(),
      .users_only = true};
  const auto as_signed = static_cast<int64_t>(failed.bytes);
  if (as_signed < 0) {
    fault.notes.push_back(fmt::format("it was asked for -{} bytes: a signed size has overflowed or gone negative",
                                      grouped(0 - failed.bytes)));
    fault.help = "compute the size in size_t from the first factor on, and " + fault.help;
  } else if (as_signed > 0) {
    fault.notes.push_back(fmt::format("it was asked for {}", counted(failed.bytes, "byte")));
  }
  return fault;
}

void report_carrying_on(FailedWork& failed, std::optional<facts::Call> sequel) {
  if (failed.fact != 0) return;
  const bool is_launch = failed.work.kind == Work::Kind::launch;
  failed.fact =
      report({.kind = "api-error",
              .message = fmt::format("{} failed with {}, and the program carried on without it",
                                     failed.work.what.empty() ? failed.call.api : failed.work.what,
                                     failed.call.describe(failed.status)),
              .help = is_launch ? "check cudaGetLastError() after a <<<launch>>>, or the status that the call returns"
                                : fmt::format("check the status that {} returns", failed.call.api),
              .call = failed.call.as_fact(),
              .consequence = std::move(sequel),
              .users_only = true});
}

bool is_second_attempt(const FailedWork& failed, const Work& work) {
  // Nobody retries what they have not seen fail, and <<<>>> returns nothing.
  if (failed.work.kind != work.kind ||
      (std::string_view(failed.call.api) == "__cudaLaunchKernel" && !failed.was_noticed))
    return false;
  // The runtime does not say which kernel or array it refused, so only the very next work can be the same.
  if (failed.work.target == 0 && failed.work.source == 0) return failed.was_noticed && !failed.was_followed;
  return (failed.work.target != 0 && failed.work.target == work.target) ||
         (failed.work.source != 0 && failed.work.source == work.source);
}

}  // namespace

void note_output(int status, const void* output, uint64_t bytes, bool host_will_use_it) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY && !host_will_use_it) note_memory_exhausted(bytes);
  if (status == 0 ? !any_failure : context_is_dead || is_fatal(status) || status == CUDA_ERROR_DEINITIALIZED) return;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  std::erase_if(failures.outputs, [&](const FailedOutput& failed) {
    if (failed.output == output) withdraw(failed.provisional_fact);
    return failed.output == output;
  });
  if (status == 0 || !output) return;
  FailedOutput failed = {this_call(),         status, output, *static_cast<const uint64_t*>(output), bytes, 0,
                         is_failure_handled()};
  if (host_will_use_it && checks().calls) {
    facts::CallFault fault = unchecked_status(failed, "the program then crashed");
    fault.only_after_crash = true;
    facts::send({failed.provisional_fact = facts::new_id(), fault});
  }
  remember(failures.outputs, failed);
}

bool blame_failed_call(uint64_t value, Call user) {
  if (!any_failure) return false;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  const auto failed =
      std::find_if(failures.outputs.rbegin(), failures.outputs.rend(), [&](const FailedOutput& candidate) {
        return value - candidate.value <= std::min(candidate.bytes, gpu::null_region_bytes) &&
               !candidate.call.is_vendors();
      });
  if (failed == failures.outputs.rend()) return false;
  if (std::exchange(failed->is_reported, true)) return checks().calls;
  withdraw(std::exchange(failed->provisional_fact, 0));
  facts::CallFault fault = unchecked_status(*failed, "the program went on to use its result");
  fault.consequence = user.as_fact();
  report(std::move(fault));
  return checks().calls;
}

std::vector<uint64_t> failed_texture_objects() {
  std::vector<uint64_t> handles;
  if (!any_failure) return handles;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  for (const FailedOutput& failed : failures.outputs)
    if (!failed.is_reported && std::string_view(failed.call.api).find("Object") != std::string_view::npos)
      handles.push_back(failed.value);
  return handles;
}

void note_work(int status, const Work& work) {
  // What failed work leaves unwritten is an echo.
  if (status != 0) assume_all_written();
  if (status == 0 && work.kind == Work::Kind::launch) note_recovery();
  if (status == 0 ? !any_failure
                  : context_is_dead || is_fatal(status) || status == CUDA_ERROR_DEINITIALIZED || is_failure_handled())
    return;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  if (status == 0) {
    std::erase_if(failures.work, [&](const FailedWork& failed) {
      if (is_second_attempt(failed, work)) withdraw(failed.fact);
      return is_second_attempt(failed, work);
    });
    for (FailedWork& failed : failures.work) {
      if (failed.fact == 0) report_carrying_on(failed, this_call().as_fact());
      failed.was_followed = true;
    }
    return;
  }
  mark_failure_handled();
  remember(failures.work, {this_call(), status, work, work.finding});
}

bool is_fatal(int status) {
  return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT || status == CUDA_ERROR_ASSERT ||
         (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
}

void note_status(int status) {
  note_failure_underneath(status);
  if (!is_fatal(status) || context_is_dead.exchange(true)) return;
  if (explain_dead_context(status)) return;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  remember(failures.work, {this_call(), status, {.what = fmt::format("a kernel before this {}", this_call().api)}});
}

bool has_context_died() { return context_is_dead; }
void note_new_context() { context_is_dead = false; }

void note_status_read() {
  if (!any_failure) return;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  for (FailedWork& failed : failures.work) failed.was_noticed = true;
}

void note_other_call() {
  if (!any_failure) return;
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  for (FailedWork& failed : failures.work) failed.was_followed = true;
}

void note_exit(int status) {
  Failures& failures = forever<Failures>();
  const std::lock_guard lock(failures.mutex);
  for (FailedWork& failed : failures.work)
    if (!failed.was_noticed && (status == 0 || failed.was_followed)) report_carrying_on(failed, std::nullopt);
}

}  // namespace cuwhy::checker
