// A module with a texture reference, as compilers made them until CUDA 12.
#include <cuda.h>

#include "scenario.cuh"

// The reference calls are deprecated.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

constexpr const char* ptx = R"(.version 7.0
.target sm_70
.address_size 64
.global .texref table;
.visible .entry look_up(.param .u64 out) {
  .reg .f32 %f<4>;
  .reg .b32 %r;
  .reg .b64 %p;
  ld.param.u64 %p, [out];
  mov.u32 %r, 3;
  tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [table, {%r}];
  st.global.f32 [%p], %f0;
  ret;
})";

// Without a format, the reference is left unbound.
bool looks_up(CUarray_format format = {}) {
  Counting<float> values(8), out(1);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUtexref table = nullptr;
  size_t offset = 0;
  cuModuleLoadData(&module, ptx);
  cuModuleGetFunction(&kernel, module, "look_up");
  cuModuleGetTexRef(&table, module, "table");
  if (format != 0) cuTexRefSetFormat(table, format, 1);
  if (format != 0) cuTexRefSetAddress(&offset, table, reinterpret_cast<CUdeviceptr>(values.data), 32);
  void* arguments[] = {&out.data};
  // clang-format off
  cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);  // <- unbound invalid-texture <- other_format invalid-texture
  // clang-format on
  return out[0] == 3;
}

SCENARIO(unbound) { return faulty ? looks_up() : looks_up(CU_AD_FORMAT_FLOAT); }
SCENARIO(other_format) { return looks_up(faulty ? CU_AD_FORMAT_SIGNED_INT32 : CU_AD_FORMAT_FLOAT); }

int main(int argc, char** argv) { return run_scenario(argc, argv); }
