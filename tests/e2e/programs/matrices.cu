// Instructions that a warp executes as one, for sm_80 and later.
#include <cuda_fp16.h>
#include <mma.h>

#include "scenario.cuh"

namespace wmma = nvcuda::wmma;

__global__ void square_of_ones(float* product, int stride) {
  __shared__ alignas(32) half ones[16 * 16];
  for (int i = threadIdx.x; i < 16 * 16; i += 32) ones[i] = 1;
  __syncwarp();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::fill_fragment(c, 0);
  wmma::load_matrix_sync(a, ones, 16);
  wmma::load_matrix_sync(b, ones, 16);
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(product, c, stride, wmma::mem_row_major);  // <- tile_stride out-of-bounds
}

SCENARIO(tile_stride) {
  const Counting<float> product(15 * 24 + 16);
  square_of_ones<<<1, 32>>>(product.data, faulty ? 32 : 24);
  return product[15 * 24 + 15] == 16 && product[16] == 16 && product[17] == 17;
}

// Only the first eight lanes' addresses count.
__global__ void load_rows(unsigned* out, int first_row) {
  __shared__ alignas(16) unsigned rows[8][4];
  rows[threadIdx.x / 4][threadIdx.x % 4] = threadIdx.x;
  __syncwarp();
  const unsigned at = __cvta_generic_to_shared(rows) + 16 * (first_row + threadIdx.x);
  unsigned word = 0;
  // clang-format off
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(at));  // <- rows out-of-bounds
  // clang-format on
  out[threadIdx.x] = word;
}

SCENARIO(rows) {
  const Counting<unsigned> out(32);
  load_rows<<<1, 32>>>(out.data, faulty);
  return out[31] == 31;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
