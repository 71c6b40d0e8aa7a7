// Barriers and warp-wide functions that not all threads come to.
#include "scenario.cuh"

__global__ void wait_in_branch(int* values, unsigned limit) {
  if (threadIdx.x < limit) {
    values[threadIdx.x] += 1;
    __syncthreads();  // <- whole_warps_skip barrier-divergence <- some_lanes_skip barrier-divergence
  }
  values[threadIdx.x] *= 2;
  __syncthreads();
}
SCENARIO(whole_warps_skip) {
  const Counting<int> values(128);
  wait_in_branch<<<1, 128>>>(values.data, faulty ? 64 : 128);
  return values[127] == 256;
}
SCENARIO(some_lanes_skip) {
  const Counting<int> values(128);
  wait_in_branch<<<1, 128>>>(values.data, faulty ? 70 : 0);
  return values[127] == 254;
}

__global__ void wait_in_loop(int* values, unsigned n) {
  int votes = 0;
  for (unsigned i = threadIdx.x; i < n; i += blockDim.x) {
    values[i] += 1;
    __syncthreads();  // <- uneven_trips barrier-divergence
  }
  votes = __syncthreads_count(1);
  if (threadIdx.x == 0) values[0] = votes;
}
SCENARIO(uneven_trips) {
  const Counting<int> values(192);
  wait_in_loop<<<1, 64>>>(values.data, faulty ? 160 : 192);
  return values[0] == 64;
}

__global__ void vote_three_ways(int* values, unsigned limit) {
  if (threadIdx.x < limit) __syncthreads();  // <- votes_of_a_block barrier-divergence
  const int all = __syncthreads_and(threadIdx.x < 63), any = __syncthreads_or(threadIdx.x == 9);
  const int count = __syncthreads_count(threadIdx.x % 4 == 0), none = __syncthreads_and(threadIdx.x < 64);
  values[threadIdx.x] = 1000 * none + 100 * all + 10 * count + any;
}
SCENARIO(votes_of_a_block) {
  const Counting<int> values(64);
  vote_three_ways<<<1, 64>>>(values.data, faulty ? 32 : 64);
  return values[63] == 1161;
}

__global__ void leave_early(int* values, unsigned n) {
  if (threadIdx.x >= n) return;
  const int own = __shfl_sync(~0U, values[threadIdx.x], 0);
  __syncthreads();
  values[threadIdx.x] = own;
  __syncthreads();
}
SCENARIO(exited_threads) {
  const Counting<int> values(50);
  leave_early<<<1, 128>>>(values.data, 50);
  return values[49] == 32;
}

__global__ void swap_pairs(int* values, unsigned mask) {
  values[threadIdx.x] = __shfl_xor_sync(mask, values[threadIdx.x], 1);  // <- caller_not_in_mask warp-mask
}
SCENARIO(caller_not_in_mask) {
  const Counting<int> values(32);
  swap_pairs<<<1, 32>>>(values.data, faulty ? 0xFF : ~0U);
  return values[30] == 31;
}

__global__ void vote_in_branch(int* values, bool asks_first) {
  const unsigned callers = __ballot_sync(~0U, threadIdx.x < 20), mask = asks_first ? callers : ~0U;
  if (threadIdx.x < 20) values[threadIdx.x] = __popc(__ballot_sync(mask, 1));  // <- lanes_elsewhere warp-mask
  __syncthreads();
}
SCENARIO(lanes_elsewhere) {
  const Counting<int> values(32);
  vote_in_branch<<<1, 32>>>(values.data, !faulty);
  return values[0] == 20;
}

__global__ void meet_from_both_sides(int* values) {
  __shared__ int halves[2];
  if (threadIdx.x % 2 == 0) {
    halves[0] = 5;
    __syncwarp();
    values[threadIdx.x] = halves[1];
  } else {
    halves[1] = 6;
    __syncwarp();
    atomicExch(values + threadIdx.x, halves[0]);
  }
}
SCENARIO(both_sides) {
  const Counting<int> values(32);
  meet_from_both_sides<<<1, 32>>>(values.data);
  return values[0] == 6 && values[1] == 5;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
