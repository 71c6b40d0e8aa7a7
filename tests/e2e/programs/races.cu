// Threads that touch the same bytes, in order or not.
#include <cooperative_groups.h>

#include <cuda/atomic>

#include "scenario.cuh"

namespace groups = cooperative_groups;

__global__ void reverse(int* values, bool waits) {
  __shared__ int tile[128];
  tile[threadIdx.x] = values[threadIdx.x];  // <- between_warps data-race
  if (waits) __syncthreads();
  values[threadIdx.x] = tile[127 - threadIdx.x];
}
SCENARIO(between_warps) {
  const Counting<int> values(128);
  reverse<<<1, 128>>>(values.data, !faulty);
  return values[0] == 127;
}

__global__ void rotate_thrice(int* values, bool waits) {
  __shared__ int tile[64];
  int own = values[threadIdx.x];
  for (int trip = 0; trip < 3; trip++) {
    tile[threadIdx.x] = own;  // <- next_trip data-race
    __syncthreads();
    own = tile[(threadIdx.x + 32) % 64] + 1;
    if (waits) __syncthreads();
  }
  values[threadIdx.x] = own;
}
SCENARIO(next_trip) {
  const Counting<int> values(64);
  rotate_thrice<<<1, 64>>>(values.data, !faulty);
  return values[0] == 35;
}

__global__ void sum_warp(int* values, bool waits) {
  __shared__ volatile int sums[32];
  const unsigned lane = threadIdx.x;
  sums[lane] = values[lane];
  __syncwarp();
  for (unsigned half = 16; half > 0; half /= 2) {
    if (lane < half) sums[lane] = sums[lane] + sums[lane + half];  // <- volatile_lanes data-race
    if (waits) __syncwarp();
  }
  if (threadIdx.x == 0) values[0] = sums[0];
}
SCENARIO(volatile_lanes) {
  const Counting<int> values(32);
  sum_warp<<<1, 32>>>(values.data, !faulty);
  return values[0] == 496;
}

__global__ void count(int* total, bool is_atomic) {
  if (threadIdx.x != 0) return;
  is_atomic ? void(atomicAdd(total, 1)) : void(*total += 1);  // <- between_blocks data-race
}
SCENARIO(between_blocks) {
  const Counting<int> total(1);
  count<<<40, 32>>>(total.data, !faulty);
  return total[0] == 40;
}

__global__ void count_in_scope(int* total, bool is_wide) {
  is_wide ? atomicAdd(total, 1) : atomicAdd_block(total, 1);  // <- narrow_atomic data-race
}
SCENARIO(narrow_atomic) {
  const Counting<int> total(1);
  count_in_scope<<<1, 64>>>(total.data, false);
  count_in_scope<<<4, 64>>>(total.data, !faulty);
  return total[0] == 320;
}

__global__ void raise(int* flag, int spread) { *flag = 7 + spread * threadIdx.x; }  // <- same_value data-race
SCENARIO(same_value) {
  const Counting<int> flag(1);
  raise<<<8, 64>>>(flag.data, faulty ? 1 : 0);
  return flag[0] == 7;
}

__global__ void smooth(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < n - 1) out[i] = (in[i - 1] + in[i + 1]) / 2;  // <- arguments_overlap data-race
}
SCENARIO(arguments_overlap) {
  const Counting<float> in(300), out(300);
  smooth<<<3, 128>>>(in.data, out.data, 300);
  smooth<<<3, 128>>>(in.data, faulty ? in.data : out.data, 300);
  return out[5] == 5;
}

__global__ void scatter(const int* places, char* out) {
  out[places[threadIdx.x]] = static_cast<char>(threadIdx.x);  // <- later_data data-race
}
SCENARIO(later_data) {
  const Counting<int> places(64);
  const Counting<char> out(64);
  for (int launch = 0; launch < 40; launch++) scatter<<<1, 64>>>(places.data, out.data);
  if (faulty) cudaMemset(places.data + 50, 0, sizeof(int));
  scatter<<<1, 64>>>(places.data, out.data);
  return out[9] == 9;
}

__device__ int g_total;
__device__ __noinline__ void add_to(int* total, int value) { *total += value; }  // <- variable_in_function data-race
__global__ void add_rank(unsigned adders) {
  if (threadIdx.x < adders) add_to(&g_total, threadIdx.x + 1);
}
SCENARIO(variable_in_function) {
  add_rank<<<1, 64>>>(faulty ? 64 : 1);
  int total = 0;
  cudaMemcpyFromSymbol(&total, g_total, sizeof total);
  return total == 1;
}

__global__ void double_rows(int** rows, int step) {
  rows[blockIdx.x][threadIdx.x * step] *= 2;  // <- loaded_pointers data-race
}
SCENARIO(loaded_pointers) {
  const Counting<int> first(32), second(32);
  int *rows[] = {first.data, second.data}, **table = nullptr;
  cudaMalloc(&table, sizeof rows);
  cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
  double_rows<<<2, 32>>>(table, faulty ? 0 : 1);
  cudaFree(table);
  return second[3] == 6;
}

__global__ void last_block_sums(int* parts, unsigned* done, int* total, bool fences) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x + 1;  // <- fence_forgotten data-race
    if (fences) __threadfence();
    is_last = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(total, parts[threadIdx.x]);
}
SCENARIO(fence_forgotten) {
  const Counting<int> parts(20), total(1);
  const Counting<unsigned> done(1);
  last_block_sums<<<20, 64>>>(parts.data, done.data, total.data, !faulty);
  return total[0] == 210;
}

__global__ void locked_add(int* lock, int* total) {
  if (threadIdx.x % 16 != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}
SCENARIO(spin_lock) {
  const Counting<int> lock(1), total(1);
  locked_add<<<6, 64>>>(lock.data, total.data);
  return total[0] == 24;
}

__global__ void pass_along(int* flags, int* values) {
  if (threadIdx.x != 0) return;
  using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
  if (blockIdx.x > 0) {
    while (Flag(flags[blockIdx.x - 1]).load(cuda::memory_order_acquire) != -1) continue;
    values[blockIdx.x] += values[blockIdx.x - 1];
  }
  Flag(flags[blockIdx.x]).store(-1, cuda::memory_order_release);
}
SCENARIO(release_and_acquire) {
  const Counting<int> flags(10), values(10);
  pass_along<<<10, 32>>>(flags.data, values.data);
  return values[9] == 45;
}

__global__ void keep_largest(float* largest) {
  auto* word = reinterpret_cast<int*>(largest);
  int seen = *word, expected = 0;
  do {
    expected = seen;
    seen = atomicCAS(word, expected, __float_as_int(fmaxf(__int_as_float(expected), threadIdx.x)));
  } while (seen != expected);
}
SCENARIO(atomic_of_ones_own) {
  const Counting<float> largest(1);
  keep_largest<<<3, 40>>>(largest.data);
  return largest[0] == 39;
}

__global__ void two_phases(int* values, int* out, bool waits) {
  const groups::grid_group grid = groups::this_grid();
  values[grid.thread_rank()] += 1;  // <- grid_barrier data-race
  if (waits) grid.sync();
  out[grid.thread_rank()] = values[grid.size() - 1 - grid.thread_rank()];
}
SCENARIO(grid_barrier) {
  Counting<int> values(256), out(256);
  bool waits = !faulty;
  void* arguments[] = {&values.data, &out.data, &waits};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(two_phases), 4, 64, arguments);
  return out[0] == 256;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
