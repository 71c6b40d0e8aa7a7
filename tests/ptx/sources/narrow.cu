// Half, bfloat16 and fp8 arithmetic, and the tensor cores.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

using namespace nvcuda;

__global__ void arithmetic(__half2* h, __nv_bfloat162* b, __nv_fp8x2_e4m3* q, float2* f) {
  const int i = threadIdx.x;
  h[i] = __hmax2(__hfma2(h[i], h[i + 1], h2exp(h[i + 2])), __hgt2(h[0], h[1]));
  b[i] = __hadd2(b[i], __float22bfloat162_rn(f[i]));
  q[i] = __nv_fp8x2_e4m3(f[i + 1]);
  f[i] = static_cast<float2>(q[i + 1]);
  atomicAdd(h, h[3]);
}

template <class In, class Sum>
__global__ void product(const In* a, const In* b, Sum* c) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, In, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, In, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sum;
  wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(left, a, 16);
  wmma::load_matrix_sync(right, b, 16);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(c, sum, 16, wmma::mem_row_major);
}
template __global__ void product(const __half*, const __half*, float*);
template __global__ void product(const signed char*, const signed char*, int*);
