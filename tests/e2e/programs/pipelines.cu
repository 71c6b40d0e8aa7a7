// Threads that are ordered by libcu++'s barriers and pipelines.
#include <cooperative_groups.h>

#include <cuda/barrier>
#include <cuda/pipeline>

#include "scenario.cuh"

namespace groups = cooperative_groups;

__global__ void arrive_and_wait(int* values, bool waits) {
  __shared__ int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  tile[threadIdx.x] = values[threadIdx.x];  // <- split_barrier data-race
  if (waits) barrier.wait(barrier.arrive());
  values[threadIdx.x] = tile[63 - threadIdx.x];
}
SCENARIO(split_barrier) {
  const Counting<int> values(64);
  arrive_and_wait<<<1, 64>>>(values.data, !faulty);
  return values[0] == 63;
}

__global__ void staged_sum(const int* in, int* out) {
  __shared__ int stages[2][64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  const groups::thread_block block = groups::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int used = 0, fetched = 0; used < 6; used++) {
    for (; fetched < 6 && fetched < used + 2; fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % 2], in + 64 * fetched, sizeof stages[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum += stages[used % 2][63 - threadIdx.x];
    pipeline.consumer_release();
  }
  out[threadIdx.x] = sum;
}
SCENARIO(pipeline) {
  const Counting<int> in(6 * 64), out(64);
  staged_sum<<<1, 64>>>(in.data, out.data);
  return out[63] == 15 * 64;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
