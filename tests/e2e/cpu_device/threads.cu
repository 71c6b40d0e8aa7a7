// Threads that wait for each other, and calls.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include <array>
#include <cuda/barrier>

#include "expect.cuh"

namespace cg = cooperative_groups;

__global__ void take_turns(int* lock, volatile int* count) {
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  *count = *count + 1;
  __threadfence();
  atomicExch(lock, 0);
}

// Each block waits for the one after it, so all must be resident together.
__global__ void wait_for_next_block(int* done) {
  while (blockIdx.x + 1 < gridDim.x && atomicAdd(done + blockIdx.x + 1, 0) == 0) continue;
  atomicExch(done + blockIdx.x, 1);
}

__global__ void shuffle_from_two_places(int* out) {
  int value = 0;
  if (threadIdx.x % 2 == 0) {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(value) : "r"(threadIdx.x * 10));
  } else {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, 0xffffffff;" : "=r"(value) : "r"(threadIdx.x * 100));
  }
  out[threadIdx.x] = value;
}

__global__ void hand_over_at_named_barrier(int* out) {
  __shared__ int cells[32];
  if (threadIdx.x >= 64) return;
  if (threadIdx.x >= 32) {
    cells[threadIdx.x - 32] = threadIdx.x;
    asm volatile("bar.arrive 3, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 3, 64;" ::: "memory");
    out[threadIdx.x] = cells[threadIdx.x];
  }
}

__global__ void __cluster_dims__(4) read_neighbour(int* out) {
  __shared__ int cell;
  const cg::cluster_group cluster = cg::this_cluster();
  cell = blockIdx.x;
  cluster.sync();
  out[blockIdx.x] = *cluster.map_shared_rank(&cell, (cluster.block_rank() + 1) % 4);
  cluster.sync();
}

__global__ void copy_asynchronously(const int* in, int* out) {
  __shared__ int cells[64];
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) cuda::ptx::mbarrier_init(&barrier, 64);
  __syncthreads();
  __pipeline_memcpy_async(cells + threadIdx.x, in + threadIdx.x, sizeof(int));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  const uint64_t state = cuda::ptx::mbarrier_arrive(&barrier);
  while (!cuda::ptx::mbarrier_try_wait(&barrier, state)) continue;
  out[threadIdx.x] = cells[63 - threadIdx.x];
}

struct Shape {
  __device__ virtual int area(int side) const { return side * side; }
  __device__ virtual ~Shape() {}
};
struct Triangle : Shape {
  __device__ int area(int side) const override { return side * side / 2; }
};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void call(int* out) {
  const Shape* shape = threadIdx.x % 3 == 0 ? new Triangle : new Shape;
  out[threadIdx.x] = shape->area(fibonacci(threadIdx.x % 10));
  delete shape;
}

__global__ void print() { printf("%5.2f|%s|%lld|%c|%%|%04x\n", 1.5F, "text", -(1LL << 40), 'c', 255); }

int main() {
  Managed<int> lock, count, cells(512), out(512), done(40);
  take_turns<<<3, 70>>>(lock, count);
  EXPECT(count.at(0) == 210);
  wait_for_next_block<<<40, 1>>>(done);
  EXPECT(done.at(0) == 1);
  shuffle_from_two_places<<<1, 32>>>(out);
  EXPECT(out.at(2) == 300 && out.at(3) == 20);
  hand_over_at_named_barrier<<<1, 96>>>(out);
  EXPECT(out.at(5) == 37);
  cudaMemcpy(cells, std::array<int, 64>{1, 2, 3}.data(), 64 * sizeof(int), cudaMemcpyDefault);
  read_neighbour<<<8, 1>>>(out);
  EXPECT(out.at(0) == 1 && out.at(7) == 4);
  copy_asynchronously<<<1, 64>>>(cells, out);
  EXPECT(out.at(61) == 3);
  call<<<1, 40>>>(out);
  EXPECT(out.at(9) == 578 && out.at(38) == 441);
  print<<<1, 1>>>();
  return verdict();
}
