// A kernel of the user's own between cuBLAS calls.
#include <cublas_v2.h>

#include "scenario.cuh"

__global__ void add_bias(float* values, float bias) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += bias;  // the access
}

SCENARIO(between_products) {
  const int n = 64;
  const Counting<float> a(n * n), b(n * n), c(n * n);
  const float one = 1, zero = 0;
  float sum = 0;
  cublasHandle_t library;
  cublasCreate(&library);
  cublasSgemm(library, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a.data, n, b.data, n, &zero, c.data, n);
  add_bias<<<n + faulty, n>>>(c.data, 1);
  cublasSasum(library, n * n, c.data, 1, &sum);
  printf("%a %a\n", c[5], sum);
  return c[0] == 85344 * 64 + 1;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
