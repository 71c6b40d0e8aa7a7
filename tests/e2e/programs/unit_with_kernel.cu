#include "scenario.cuh"

extern __device__ int table[16];
__device__ void put(int* values, int index);

__global__ void put_all(int* values) {
  table[threadIdx.x % 16] = 40;
  __syncthreads();
  put(values, threadIdx.x);
}

SCENARIO(across_units) {
  const Counting<int> values(32);
  put_all<<<1, 32 + faulty>>>(values.data);
  return values[31] == 41;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
