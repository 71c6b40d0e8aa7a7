#pragma once

#include <string_view>

namespace cuwhy::cpu {

// The two functions of the device runtime with which Numba, and CUDA before 11, make a whole grid meet. The arrivals
// add up to a flip of the counter's top bit.
inline constexpr std::string_view grid_barrier_ptx = R"(.version 6.0
.target sm_30
.address_size 64
.weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 high, low; .reg .b64 workspace;
  mov.b32 high, %envreg1; mov.b32 low, %envreg2; mov.b64 workspace, {low, high};
  st.param.b64 [handle], workspace;
  ret;
}
.weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .b32 x, y, z, step, old; .reg .b64 counter; .reg .pred p;
  ld.param.b64 counter, [handle];
  barrier.sync 0;
  mov.b32 x, %tid.x; mov.b32 y, %tid.y; mov.b32 z, %tid.z; or.b32 x, x, y; or.b32 x, x, z;
  setp.ne.u32 p, x, 0; @p bra done;
  mov.b32 x, %nctaid.x; mov.b32 y, %nctaid.y; mov.b32 z, %nctaid.z; mul.lo.u32 x, x, y; mul.lo.u32 x, x, z;
  sub.u32 step, 0x80000001, x;
  mov.b32 x, %ctaid.x; mov.b32 y, %ctaid.y; mov.b32 z, %ctaid.z; or.b32 x, x, y; or.b32 x, x, z;
  setp.eq.u32 p, x, 0; selp.u32 step, step, 1, p;
  membar.gl; atom.add.u32 old, [counter+4], step;
wait:
  ld.volatile.u32 x, [counter+4]; xor.b32 x, x, old; setp.ge.s32 p, x, 0; @p bra wait;
  membar.gl;
done:
  barrier.sync 0;
  st.param.b32 [status], 0;
  ret;
}
)";

}  // namespace cuwhy::cpu
