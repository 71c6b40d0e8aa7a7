// Kernels that wait. In each mistake nothing can end the wait; in each correct twin something does, however late.
#include <cooperative_groups.h>

#include <chrono>
#include <cuda/atomic>
#include <cuda/barrier>
#include <thread>

#include "scenario.cuh"

namespace cg = cooperative_groups;

// Longer than the CPU device waits before it first looks for a deadlock.
constexpr auto late = std::chrono::milliseconds(700);
constexpr long long late_in_cycles = 700'000'000;

static bool ends() { return cudaDeviceSynchronize() == cudaSuccess; }

__global__ void take_lock(int* lock, int* total, bool keeps_it) {
  if (threadIdx.x != 0) return;
  unsigned pause = 8;
  int attempts = 0;
  while (atomicCAS(lock, 0, 1) != 0) {  // <- kept_lock deadlock
    __nanosleep(pause);
    if (pause < 256) pause *= 2;
    ++attempts;
  }
  __threadfence();
  *total += attempts >= 0;
  __threadfence();
  if (!keeps_it) atomicExch(lock, 0);
}

SCENARIO(kept_lock) {
  Counting<int> lock(1), total(1);
  take_lock<<<8, 64>>>(lock.data, total.data, faulty);
  return total[0] == 8;
}

__global__ void meet(unsigned* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) continue;  // <- more_blocks_than_fit deadlock
  }
  __syncthreads();
}

SCENARIO(more_blocks_than_fit) {
  int processors = 0;
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  Counting<unsigned> arrived(1);
  meet<<<faulty ? 2 * processors + 5 : processors, 1024>>>(arrived.data);
  return ends();
}

__global__ void pass_phase(int expected) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, expected);
  __syncthreads();
  barrier.arrive_and_wait();  // <- miscounted_mbarrier deadlock
}

SCENARIO(miscounted_mbarrier) {
  pass_phase<<<2, 64>>>(faulty ? 65 : 64);
  return ends();
}

__global__ void all_meet(unsigned leavers) {
  if (blockIdx.x < leavers) return;
  cg::this_grid().sync();  // <- block_skips_grid_sync deadlock
}

SCENARIO(block_skips_grid_sync) {
  unsigned leavers = faulty ? 1 : 0;
  void* arguments[] = {&leavers};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(all_meet), 4, 64, arguments);
  return ends();
}

__global__ void set_then_wait(int* own, int* other, bool waits_first) {
  if (!waits_first) atomicExch(own, 1);
  while (atomicAdd(other, 0) == 0) continue;  // <- two_streams deadlock
  atomicExch(own, 1);
}

SCENARIO(two_streams) {
  Counting<int> first(1), second(1);
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  set_then_wait<<<1, 1, 0, streams[0]>>>(first.data, second.data, true);
  set_then_wait<<<1, 1, 0, streams[1]>>>(second.data, first.data, faulty);
  return ends();
}

__global__ void wait_together(int* flag) {
  __shared__ int seen;
  for (bool is_set = false; !is_set;) {
    if (threadIdx.x == 0) seen = atomicAdd(flag, 0);  // <- polling_between_barriers deadlock
    __syncthreads();
    is_set = seen != 0;
    __syncthreads();
  }
}

__global__ void set_flag(int* flag) { atomicExch(flag, 1); }

// The host has the flag set, late, through another stream.
SCENARIO(polling_between_barriers) {
  Counting<int> flag(1);
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  wait_together<<<2, 96, 0, streams[0]>>>(flag.data);
  if (!faulty) {
    std::this_thread::sleep_for(late);
    set_flag<<<1, 1, 0, streams[1]>>>(flag.data);
  }
  return ends();
}

__global__ void wait_for_host(int* flag) {
  while (atomicAdd_system(flag, 0) == 0) continue;  // <- managed_flag deadlock
}

// Another thread of the host sets the flag while the first one waits for the kernel.
SCENARIO(managed_flag) {
  int* flag = nullptr;
  cudaMallocManaged(&flag, sizeof(int));
  *flag = 0;
  std::thread setter([=] {
    if (faulty) return;
    std::this_thread::sleep_for(late);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  });
  wait_for_host<<<1, 1>>>(flag);
  const bool has_ended = ends();
  setter.join();
  cudaFree(flag);
  return has_ended;
}

__global__ void wait_with_timeout(int* flag, long long cycles) {
  const long long start = clock64();
  while (atomicAdd(flag, 0) == 0 && clock64() - start < cycles) continue;
}

__global__ void wait_some_laps(int* flag, int laps) {
  for (int lap = 0; lap < laps && atomicAdd(flag, 0) == 0; ++lap) continue;
}

__global__ void set_late(int* flag, long long cycles) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    while (atomicAdd(flag, 0) == 0) continue;
  } else {
    for (const long long start = clock64(); clock64() - start < cycles;) continue;
    atomicExch(flag, 1);
  }
}

SCENARIO(waits_that_end) {
  Counting<int> flag(1);
  wait_with_timeout<<<1, 32>>>(flag.data, late_in_cycles);
  wait_some_laps<<<1, 1>>>(flag.data, 3'000'000);
  set_late<<<2, 32>>>(flag.data, late_in_cycles);
  return ends();
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
