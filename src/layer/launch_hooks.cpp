#include "checker/launch.h"
#include "checker/streams.h"
#include "layer/hook.h"

// They are deprecated, and programs still call them.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cuwhy::layer {
namespace {

using checker::Arguments;

// cuLaunchKernel ends with `extra`; cuLaunchCooperativeKernel has none.
constexpr auto plain_launch = [](auto real, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 CUstream stream, void** pointers, auto... extra) {
  const checker::Shape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
  return checker::launch(function, shape, {pointers, extra...}, real.stream(stream),
                         [&](CUfunction sent, Arguments arguments) {
                           return real(sent, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                                       arguments.pointers, static_cast<decltype(extra)>(arguments.extra)...);
                         });
};

constexpr auto configured_launch = [](auto real, const CUlaunchConfig* config, CUfunction function, void** pointers,
                                      void** extra) {
  if (!config) return real(config, function, pointers, extra);
  checker::Shape shape = checker::shape_of(*config);
  for (const auto& attribute : std::span(config->attrs, config->attrs ? config->numAttrs : 0)) {
    const CUlaunchAttributeValue& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    // These events happen in the middle of the kernel.
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
      checker::note_record_of_all(value.programmaticEvent.event);
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
      checker::note_record_of_all(value.launchCompletionEvent.event);
  }
  return checker::launch(
      function, shape, {pointers, extra}, real.stream(config->hStream),
      [&](CUfunction sent, Arguments arguments) { return real(config, sent, arguments.pointers, arguments.extra); });
};

constexpr auto legacy_launch = [](auto real, CUfunction function, auto... rest) {
  const CUresult status = real(function, rest...);
  if (status == CUDA_SUCCESS) checker::note_unchecked_launch(function, "it is launched with cuLaunch or cuLaunchGrid");
  return status;
};

constexpr auto set_attribute = [](auto real, auto... args) {
  const CUresult status = real(args...);
  checker::note_attributes_changed();
  return status;
};

constexpr auto begin_capture = [](auto real, auto... args) {
  const CUresult status = real(args...);
  if (status == CUDA_SUCCESS) checker::note_capture(true);
  return status;
};

}  // namespace

HOOK_BOTH(cuLaunchKernel, _ptsz, plain_launch)
HOOK_BOTH(cuLaunchCooperativeKernel, _ptsz, plain_launch)
HOOK_BOTH(cuLaunchKernelEx, _ptsz, configured_launch)
HOOK(cuLaunch, legacy_launch)
HOOK(cuLaunchGrid, legacy_launch)
HOOK(cuLaunchGridAsync, legacy_launch)
HOOK(cuLaunchCooperativeKernelMultiDevice, [](auto real, CUDA_LAUNCH_PARAMS* launches, unsigned count, unsigned flags) {
  const CUresult status = real(launches, count, flags);
  for (unsigned index = 0; status == CUDA_SUCCESS && index < count; index++)
    checker::note_unchecked_launch(launches[index].function, "it is launched on several devices at once");
  return status;
})

HOOK(cuFuncSetAttribute, set_attribute)
HOOK(cuKernelSetAttribute, set_attribute)

HOOK_BOTH(cuStreamBeginCapture_v2, _ptsz, begin_capture)
HOOK_BOTH(cuStreamBeginCaptureToGraph, _ptsz, begin_capture)
HOOK_BOTH(cuStreamEndCapture, _ptsz, [](auto real, CUstream stream, CUgraph* graph) {
  const bool was_capturing = checker::is_capturing(real.stream(stream));
  const CUresult status = real(stream, graph);
  if (was_capturing && !checker::is_capturing(real.stream(stream))) checker::note_capture(false);
  return status;
})

}  // namespace cuwhy::layer
