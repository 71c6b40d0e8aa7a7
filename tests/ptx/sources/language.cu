// What the language itself needs: calls, tables, initialisers and inline assembly. It includes no header, so that
// clang can compile it too.
#ifdef __clang__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#endif

struct Pair {
  double weight;
  short count;
};
__constant__ float taps[3] = {0.25f, 0.5f, 0.25f};
__device__ int totals[8] = {1, 2, 3};
__device__ int* cursor = &totals[2];

__device__ __attribute__((noinline)) Pair merge(Pair a, Pair b) {
  return {a.weight / b.weight, short(a.count + b.count)};
}
__device__ int twice(int x) { return 2 * x; }
__device__ int halve(int x) { return x / 2; }
__device__ int (*steps[2])(int) = {twice, halve};

__device__ inline int count_down(int x) {
  asm volatile("{ .reg .pred p;\nAGAIN: sub.s32 %0, %0, 3;\nsetp.gt.s32 p, %0, 0;\n@p bra AGAIN; }" : "+r"(x));
  return x;
}

__global__ void smooth(const float* in, float* out, int n) {
  __shared__ float tile[130];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x + 1] = i < n ? in[i] : 0;
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 3; ++k) sum += taps[k] * tile[threadIdx.x + k];
  if (i < n) out[i] = sum;
}

__global__ void calls(Pair* pairs, unsigned char* bytes, int n) {
  int history[6] = {};
  for (int i = 0; i < n; ++i) history[bytes[i] % 6] += steps[i & 1](i);
  pairs[0] = merge(pairs[1], pairs[n]);
  *cursor = count_down(history[n % 6]) + count_down(n);
}
