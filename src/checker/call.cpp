#include "checker/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "checker/python_stack.h"
#include "checker/stalls.h"
#include "facts/channel.h"
#include "facts/environment.h"
#include "facts/foreign.h"
#include "facts/stack.h"
#include "support/forever.h"
#include "support/text.h"
#include "target/statuses.h"

namespace cuwhy::checker {
namespace {

struct InProgress {
  const char* api;
  const void* return_address;
  const facts::Stack* stack;
  const std::string* kernel;
  bool failure_handled;
};
[[gnu::tls_model("initial-exec")]] thread_local InProgress in_progress;
[[gnu::tls_model("initial-exec")]] thread_local const facts::Passed* next_arguments;

bool is_runtime_name(std::string_view api) { return api.starts_with("cuda") || api.starts_with("__cuda"); }

struct Reported {
  std::mutex mutex;
  std::map<std::string, facts::Fact> by_place;
};

std::string place_of(const facts::CallFault& fault) {
  std::string place = fault.kind;
  for (const facts::Frame& frame : fault.call.stack) place += fmt::format(" {:x}", frame.address);
  return place;
}

bool is_checked(std::string_view kind) {
  if (kind == "stream-race") return checks().streams;
  if (kind == "data-race") return checks().races;
  if (kind.starts_with("uninitialized")) return checks().init;
  const bool is_about_memory =
      kind == "use-after-free" || kind == "invalid-free" || kind.find("pointer") != std::string_view::npos;
  return is_about_memory ? checks().memory : checks().calls;
}

}  // namespace

facts::Call Call::as_fact() const {
  return {api, stack ? *stack : facts::Stack(), kernel ? *kernel : "", passed ? std::optional(*passed) : std::nullopt};
}

bool Call::is_vendors() const { return !stack || facts::is_vendor_call(*stack); }

bool Call::is_through_binding() const { return stack && facts::is_call_through_binding(*stack); }

std::string Call::describe(int status) const {
  const target::Status* known =
      target::find_status(is_runtime_name(api) ? target::Api::runtime : target::Api::driver, status);
  return known ? fmt::format("{} ({})", known->name, known->meaning) : fmt::format("status {}", status);
}

CallScope::CallScope(const char* api, const void* return_address) : outermost_(!in_progress.api) {
  if (!outermost_) return;
  in_progress = {api, return_address};
  note_call_begins(api);
}

CallScope::~CallScope() {
  if (!outermost_) return;
  in_progress = {};
  note_call_ends();
}

Call this_call() {
  if (!in_progress.api) return {};
  if (!in_progress.stack) in_progress.stack = with_python_frames(facts::capture_stack(in_progress.return_address));
  return {in_progress.api, in_progress.stack, in_progress.kernel, in_progress.kernel ? next_arguments : nullptr};
}

void note_call_launches(const std::string& kernel) { in_progress.kernel = &kernel; }

void set_next_arguments(const facts::Passed* passed) { next_arguments = passed; }

const char* api_in_progress() { return in_progress.api ? in_progress.api : ""; }
bool is_inside_runtime() { return in_progress.api && is_runtime_name(in_progress.api); }
void mark_failure_handled() { in_progress.failure_handled = true; }
bool is_failure_handled() { return in_progress.failure_handled; }

const Checks& checks() {
  static const Checks chosen = [] {
    const char* list = getenv(facts::checks_variable);
    if (!list) return Checks{};
    const auto has = [names = split(list, ',')](std::string_view name) { return std::ranges::count(names, name) != 0; };
    return Checks{has("memory"), has("calls"), has("sync"), has("init"), has("races"), has("streams")};
  }();
  return chosen;
}

uint64_t report(facts::CallFault fault) {
  if (!is_checked(fault.kind)) return 0;
  Reported& reported = forever<Reported>();
  const std::lock_guard lock(reported.mutex);
  const auto [entry, is_first] = reported.by_place.try_emplace(place_of(fault));
  facts::Fact& fact = entry->second;
  if (is_first) fact = {facts::new_id(), std::move(fault)};
  // A mistake in a hot loop must not fill the disk, so large counts are kept to three bits.
  const uint64_t count = is_first ? 1 : ++std::get<facts::CallFault>(fact.what).count;
  if (count <= 1024 || count % (std::bit_floor(count) / 8) == 0) facts::send(fact);
  return fact.id;
}

}  // namespace cuwhy::checker
