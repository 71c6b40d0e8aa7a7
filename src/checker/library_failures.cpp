#include "checker/library_failures.h"

#include <algorithm>
#include <set>
#include <utility>

#include "checker/allocations.h"
#include "facts/channel.h"
#include "facts/foreign.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr int kInvalidDeviceFunction = 98;  // only the runtime has it
constexpr size_t kMostHolders = 3, kMostLoadFailures = 200;

struct State {
  std::mutex mutex;
  std::optional<facts::Machine> first_machine;
  std::set<std::pair<const facts::Stack*, int>> load_failures;
  uint64_t exhaustion_id = 0;
  Call exhausted;
};

[[gnu::tls_model("initial-exec")]] thread_local bool runtime_is_modern;
constinit std::atomic<bool> is_exhausted = false;

facts::Machine this_machine() {
  int cuda = 0;
  DRIVER(cuDriverGetVersion)(&cuda);
  facts::Machine machine = {
      .sm = static_cast<uint32_t>(10 * device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                  device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      .cuda = static_cast<uint32_t>(cuda)};
  for (const char* name : {"CUDA_FORCE_PTX_JIT", "CUDA_CACHE_DISABLE", "CUDA_CACHE_MAXSIZE"}) {
    if (const char* value = getenv(name)) machine.variables[name] = value;
  }
  return machine;
}

void send_load_failure(int status) {
  const Call call = this_call();
  State& state = forever<State>();
  {
    const std::lock_guard lock(state.mutex);
    if (state.load_failures.size() == kMostLoadFailures || !state.load_failures.emplace(call.stack, status).second)
      return;
  }
  facts::send({facts::new_id(), facts::LoadFailure{call.as_fact(), status, this_machine()}});
}

std::string caller_of(const Call& call) {
  if (!call.stack) return "";
  const auto frame = std::ranges::find_if_not(*call.stack, facts::is_runtime_binary, &facts::Frame::binary);
  return frame == call.stack->end() ? "" : frame->binary;
}

// By the call that allocated them, the largest first.
void add_holders(facts::Exhaustion& exhaustion) {
  using facts::Memory;
  std::map<const facts::Stack*, facts::Leak> by_call;
  for (const AllocationRef& array : allocations().all()) {
    const bool on_device = array->memory == Memory::device || array->memory == Memory::stream_ordered ||
                           array->memory == Memory::virtual_mapping;
    if (!on_device || !array->is_live() || !array->allocated.stack) continue;
    facts::Leak& holder = by_call[array->allocated.stack];
    if (holder.count++ == 0) holder.first = array->as_fact();
    holder.bytes += array->size;
    exhaustion.held_bytes += array->size;
  }
  for (auto& [stack, holder] : by_call) exhaustion.holders.push_back(std::move(holder));
  std::ranges::sort(exhaustion.holders, std::greater(), &facts::Leak::bytes);
  exhaustion.holders.resize(std::min(exhaustion.holders.size(), kMostHolders));
}

}  // namespace

void note_modern_runtime() { runtime_is_modern = true; }

void note_runtime_started() {
  // An older one loads its modules through a private table and keeps their failures to itself.
  if (!std::exchange(runtime_is_modern, false)) send_load_failure(0);
  State& state = forever<State>();
  const std::lock_guard lock(state.mutex);
  if (!state.first_machine) state.first_machine = this_machine();
}

facts::Machine first_machine() {
  State& state = forever<State>();
  const std::lock_guard lock(state.mutex);
  return state.first_machine.value_or(facts::Machine());
}

void note_failure_underneath(int status) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY && std::string_view(api_in_progress()).find("Host") == std::string_view::npos)
    note_memory_exhausted(0);
  if (status == CUDA_ERROR_NO_BINARY_FOR_GPU || status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
      status == CUDA_ERROR_JIT_COMPILATION_DISABLED || status == kInvalidDeviceFunction) {
    send_load_failure(status);
  }
}

void note_memory_exhausted(uint64_t bytes) {
  const Call call = this_call();
  State& state = forever<State>();
  const std::lock_guard lock(state.mutex);
  if (is_exhausted && bytes == 0 && state.exhausted.stack == call.stack) return;
  facts::Exhaustion exhaustion = {.call = call.as_fact(), .wanted_bytes = bytes};
  DRIVER(cuMemGetInfo_v2)(&exhaustion.free_bytes, &exhaustion.total_bytes);
  add_holders(exhaustion);
  // What fails next in the same binary is an echo or a second try. Otherwise the first failure stays as it is.
  if (!is_exhausted || caller_of(state.exhausted) != caller_of(call)) state.exhaustion_id = facts::new_id();
  state.exhausted = call;
  is_exhausted = true;
  facts::send({state.exhaustion_id, std::move(exhaustion)});
}

void note_recovery() {
  if (!is_exhausted) return;
  State& state = forever<State>();
  const std::lock_guard lock(state.mutex);
  if (!state.exhausted.is_vendors() || !this_call().is_vendors() || !is_exhausted.exchange(false)) return;
  facts::send({state.exhaustion_id, facts::Withdrawn()});
}

}  // namespace cuwhy::checker
