// The calls that order work between streams. Those in which the host waits are in lifetime_hooks.cpp.
#include "checker/streams.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

constexpr auto forget = [](auto real, auto handle) {
  checker::forget_handle(handle);
  return real(handle);
};

constexpr auto record = [](auto real, CUevent event, CUstream stream, auto... flags) {
  const CUresult status = real(event, stream, flags...);
  if (status == CUDA_SUCCESS) checker::note_record(event, real.stream(stream));
  return status;
};

// Once all counts as ended, waiting for it needs no more care.
constexpr auto order_context = [](auto real, auto context, CUevent event) {
  checker::note_record_of_all(event);
  return real(context, event);
};

// First, since a function of the host's may run before the call returns.
template <size_t stream_index>
constexpr auto hidden_order = [](auto real, auto... args) {
  checker::note_hidden_order(real.stream(std::get<stream_index>(std::tuple(args...))));
  return real(args...);
};

// It succeeds only once both have happened.
constexpr auto elapsed_time = [](auto real, float* time, CUevent start, CUevent end) {
  return checker::wait_for(start, [&] { return checker::wait_for(end, [&] { return real(time, start, end); }); });
};

}  // namespace

HOOK(cuEventCreate, [](auto real, CUevent* event, unsigned flags) {
  const CUresult status = real(event, flags);
  if (status == CUDA_SUCCESS && (flags & CU_EVENT_INTERPROCESS) == 0) checker::note_private_event(*event);
  return status;
})
HOOK(cuEventDestroy_v2, forget)
HOOK(cuStreamDestroy_v2, forget)
HOOK_BOTH(cuEventRecord, _ptsz, record)
HOOK_BOTH(cuEventRecordWithFlags, _ptsz, record)
HOOK_BOTH(cuStreamWaitEvent, _ptsz, [](auto real, CUstream stream, CUevent event, unsigned flags) {
  const CUresult status = real(stream, event, flags);
  if (status == CUDA_SUCCESS) checker::note_stream_waits(real.stream(stream), event);
  return status;
})
HOOK(cuEventElapsedTime_v2, elapsed_time)
HOOK_OLD(cuEventElapsedTime, decltype(&cuEventElapsedTime_v2), elapsed_time)

HOOK(cuCtxRecordEvent, order_context)
HOOK(cuCtxWaitEvent, order_context)
HOOK(cuGreenCtxRecordEvent, order_context)
HOOK(cuGreenCtxWaitEvent, order_context)

HOOK_BOTH(cuLaunchHostFunc, _ptsz, hidden_order<0>)
HOOK_BOTH(cuStreamAddCallback, _ptsz, hidden_order<0>)
HOOK_BOTH(cuStreamWaitValue32_v2, _ptsz, hidden_order<0>)
HOOK_BOTH(cuStreamWaitValue64_v2, _ptsz, hidden_order<0>)
HOOK_OLD(cuStreamWaitValue32, decltype(&cuStreamWaitValue32_v2), hidden_order<0>)
HOOK_OLD(cuStreamWaitValue64, decltype(&cuStreamWaitValue64_v2), hidden_order<0>)
HOOK_BOTH(cuSignalExternalSemaphoresAsync, _ptsz, hidden_order<3>)
HOOK_BOTH(cuWaitExternalSemaphoresAsync, _ptsz, hidden_order<3>)

}  // namespace cuwhy::layer
