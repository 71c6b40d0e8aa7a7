#include <algorithm>

#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

// Plain data, since a program may still call us while its thread's objects are being destroyed.
struct ContextStack {
  std::array<CUcontext, 256> entries;
  size_t depth;

  CUcontext top() const { return depth == 0 ? nullptr : entries[depth - 1]; }
  void push(CUcontext context) {
    require(depth < entries.size(), CUDA_ERROR_OUT_OF_MEMORY);
    entries[depth++] = context;
  }
};
thread_local ContextStack stack;

constexpr auto default_limits = std::to_array<size_t>({1024, 8650752, 8 << 20, 2, 2048, 64, 0});

std::shared_ptr<Context> make_context(CUdevice ordinal, unsigned flags) {
  device(ordinal);
  require(flags <= CU_CTX_FLAGS_MASK);
  auto context = std::make_shared<Context>();
  context->device = ordinal;
  context->flags = flags;
  context->id = ++driver().last_id;
  context->services.gpu = driver().gpu;
  driver().contexts.add(context);
  return context;
}

// Waits for its work, and frees all that it owns.
void reset(Context& context) {
  Services& services = context.services;
  wait_until([&] { return context.busy_streams.empty(); });
  flush_output(context);
  for (const auto& [object, cleanup] : std::exchange(context.cleanups, {})) cleanup();
  if (services.heap) forever<AddressSpace>().release(services.heap_address);
  services.heap.reset();
  context.legacy_stream = nullptr;
  context.fault = context.sticky_error = CUDA_SUCCESS;
  context.peers.clear();
  context.limits.clear();
  services.heap_size = default_limits[CU_LIMIT_MALLOC_HEAP_SIZE];
  context.id = ++driver().last_id;
}

void destroy(CUcontext handle) {
  require(handle != nullptr);
  const std::shared_ptr<Context> context = driver().contexts[handle];
  require(!context->primary, CUDA_ERROR_INVALID_CONTEXT);
  reset(*context);
  driver().contexts.remove(handle);
  if (stack.top() == handle) --stack.depth;
}

void create(CUcontext* made, unsigned flags, CUdevice ordinal) {
  require(made != nullptr);
  const std::shared_ptr<Context> context = make_context(ordinal, flags);
  context->references = 1;
  stack.push(*made = driver().contexts.handle_of(context.get()));
}

std::shared_ptr<Context> given_or_current(CUcontext handle) {
  if (handle == nullptr) handle = stack.top();
  return driver().contexts[handle];
}

void wait_for_context(Context& context) {
  forbid_context_wait(context);
  synchronize(context);
}

}  // namespace

std::shared_ptr<Context> primary_context(CUdevice ordinal) {
  std::shared_ptr<Context>& primary = device(ordinal).primary;
  if (!primary) {
    primary = make_context(ordinal, 0);
    primary->primary = true;
  }
  return primary;
}

std::shared_ptr<Context> current_context_if_any() {
  return driver().contexts.contains(stack.top()) ? driver().contexts[stack.top()] : nullptr;
}

std::shared_ptr<Context> current_context() {
  std::shared_ptr<Context> context = current_context_if_any();
  require(stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(context && context->references != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require(context->sticky_error == CUDA_SUCCESS, context->sticky_error);
  return context;
}

namespace api {

void cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice ordinal) {
  const std::shared_ptr<Context> context = primary_context(ordinal);
  deref(handle) = driver().contexts.handle_of(context.get());
  ++context->references;
}

void cuDevicePrimaryCtxRelease_v2(CUdevice ordinal) {
  const std::shared_ptr<Context> context = primary_context(ordinal);
  require(context->references != 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--context->references == 0) reset(*context);
}

void cuDevicePrimaryCtxReset_v2(CUdevice ordinal) { reset(*primary_context(ordinal)); }

void cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned flags) {
  require(flags <= CU_CTX_FLAGS_MASK);
  primary_context(ordinal)->flags = flags;
}

void cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned* flags, int* active) {
  deref(flags) = primary_context(ordinal)->flags;
  deref(active) = primary_context(ordinal)->references != 0;
}

void cuCtxCreate_v2(CUcontext* made, unsigned flags, CUdevice ordinal) { create(made, flags, ordinal); }

void cuCtxCreate_v3(CUcontext* made, CUexecAffinityParam*, int affinities, unsigned flags, CUdevice ordinal) {
  require(affinities == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  create(made, flags, ordinal);
}

void cuCtxCreate_v4(CUcontext* made, CUctxCreateParams* options, unsigned flags, CUdevice ordinal) {
  require(options == nullptr || options->numExecAffinityParams == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  create(made, flags, ordinal);
}

void cuCtxDestroy_v2(CUcontext handle) { destroy(handle); }

void cuCtxAttach(CUcontext* handle, unsigned) {
  ++current_context()->references;
  deref(handle) = stack.top();
}

void cuCtxDetach(CUcontext handle) {
  const std::shared_ptr<Context> context = driver().contexts[handle];
  if (!context->primary && --context->references == 0) destroy(handle);
}

void cuCtxPushCurrent_v2(CUcontext handle) {
  require(handle != nullptr);
  driver().contexts[handle];
  stack.push(handle);
}

void cuCtxPopCurrent_v2(CUcontext* handle) {
  driver();
  require(stack.depth != 0, CUDA_ERROR_INVALID_CONTEXT);
  set_if_wanted(handle, stack.entries[--stack.depth]);
}

void cuCtxSetCurrent(CUcontext handle) {
  require(driver().contexts.contains(handle) || handle == nullptr, CUDA_ERROR_INVALID_CONTEXT);
  if (stack.depth != 0) --stack.depth;
  if (handle != nullptr) stack.push(handle);
}

void cuCtxGetCurrent(CUcontext* handle) {
  driver();
  deref(handle) = stack.top();
}

void cuCtxGetDevice(CUdevice* ordinal) { deref(ordinal) = given_or_current(nullptr)->device; }

void cuCtxGetDevice_v2(CUdevice* ordinal, CUcontext handle) { deref(ordinal) = given_or_current(handle)->device; }

void cuCtxGetFlags(unsigned* flags) { deref(flags) = current_context()->flags; }

void cuCtxSetFlags(unsigned flags) {
  require(flags <= CU_CTX_FLAGS_MASK);
  current_context()->flags = flags;
}

void cuCtxGetId(CUcontext handle, unsigned long long* id) { deref(id) = given_or_current(handle)->id; }

void cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  given_or_current(handle);
  deref(version) = 3020;
}

void cuCtxSynchronize() { wait_for_context(*current_context()); }

void cuCtxSynchronize_v2(CUcontext handle) { wait_for_context(*given_or_current(handle)); }

void cuCtxSetLimit(CUlimit limit, size_t value) {
  const std::shared_ptr<Context> context = current_context();
  require(limit < default_limits.size());
  require(limit != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH || driver().gpu.sm < 90, CUDA_ERROR_UNSUPPORTED_LIMIT);
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) {
    const std::lock_guard lock(context->services.mutex);
    require(!context->services.heap || value == context->services.heap_size);
    context->services.heap_size = value;
  }
  context->limits[limit] = value;
}

void cuCtxGetLimit(size_t* value, CUlimit limit) {
  require(limit < default_limits.size());
  deref(value) = current_context()->limits.try_emplace(limit, default_limits[limit]).first->second;
}

void cuCtxGetCacheConfig(CUfunc_cache* config) { deref(config) = current_context()->cache_config; }

void cuCtxSetCacheConfig(CUfunc_cache config) {
  require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
  current_context()->cache_config = config;
}

void cuCtxGetSharedMemConfig(CUsharedconfig* config) { deref(config) = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE; }

void cuCtxSetSharedMemConfig(CUsharedconfig) { current_context(); }

void cuCtxResetPersistingL2Cache() { current_context(); }

void cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  const std::shared_ptr<Context> peer = driver().contexts[handle];
  require(flags == 0);
  require(peer->device != current_context()->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  require(current_context()->peers.insert(peer.get()).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
}

void cuCtxDisablePeerAccess(CUcontext handle) {
  require(current_context()->peers.erase(driver().contexts[handle].get()) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

}  // namespace api
}  // namespace cuwhy::cpu
