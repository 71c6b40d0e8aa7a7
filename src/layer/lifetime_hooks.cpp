// Contexts, and the calls that wait: by their end, what the kernels before them recorded has been reported.
#include "checker/context.h"
#include "checker/lifetime.h"
#include "checker/stalls.h"
#include "checker/streams.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

constexpr auto name_of_error = [](auto real, CUresult error, const char** text) {
  if (error != CUDA_SUCCESS) checker::note_status_read();
  return real(error, text);
};

constexpr auto wait = [](auto real, auto... args) {
  checker::note_other_call();
  const CUresult status = real(args...);
  checker::note_wait(status);
  if (status != CUDA_ERROR_NOT_READY) checker::collect_faults();
  return status;
};

constexpr auto wait_for_all = [](auto real, auto... context) {
  checker::note_all_ends();
  return wait(real, context...);
};
constexpr auto wait_for_event = [](auto real, CUevent event) {
  return checker::wait_for(event, [&] { return wait(real, event); });
};
constexpr auto wait_for_stream = [](auto real, CUstream stream) {
  return checker::wait_for(real.stream(stream), [&] { return wait(real, stream); });
};

constexpr auto release = [](auto real, CUdevice device) {
  return checker::release_primary_context(device, [&] { return real(device); });
};
constexpr auto reset = [](auto real, CUdevice device) {
  return checker::reset_primary_context(device, [&] { return real(device); });
};
constexpr auto destroy = [](auto real, CUcontext context) {
  return checker::destroy_context(context, [&] { return real(context); });
};

using OfDevice = CUresult (*)(CUdevice);
using OfContext = CUresult (*)(CUcontext);

}  // namespace

HOOK(cuInit, [](auto real, unsigned flags) {
  const CUresult status = real(flags);
  checker::note_start(status);
  return status;
})

HOOK(cuGetErrorName, name_of_error)
HOOK(cuGetErrorString, name_of_error)

HOOK(cuCtxSynchronize, wait_for_all)
HOOK(cuCtxSynchronize_v2, wait_for_all)
HOOK(cuEventSynchronize, wait_for_event)
HOOK(cuEventQuery, wait_for_event)
HOOK_BOTH(cuStreamSynchronize, _ptsz, wait_for_stream)
HOOK_BOTH(cuStreamQuery, _ptsz, wait_for_stream)

HOOK(cuDevicePrimaryCtxRetain, [](auto real, CUcontext* context, CUdevice device) {
  const CUresult status = real(context, device);
  if (status == CUDA_SUCCESS) checker::note_primary_context_retained(device, *context);
  return status;
})
HOOK(cuDevicePrimaryCtxRelease_v2, release)
HOOK(cuDevicePrimaryCtxReset_v2, reset)
HOOK(cuCtxDestroy_v2, destroy)
HOOK_OLD(cuDevicePrimaryCtxRelease, OfDevice, release)
HOOK_OLD(cuDevicePrimaryCtxReset, OfDevice, reset)
HOOK_OLD(cuCtxDetach, OfContext, destroy)

}  // namespace cuwhy::layer
