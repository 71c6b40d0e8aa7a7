// Correct programs on NVIDIA's header libraries, whose kernels use pointers in every way there is.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cuda/atomic>

#include "scenario.cuh"

namespace groups = cooperative_groups;

struct IsOdd {
  __device__ bool operator()(int value) const { return value % 2 != 0; }
};

SCENARIO(sort_scan_select) {
  const int n = 20001;
  thrust::device_vector<int> values(n), odd(n / 2);
  thrust::sequence(values.begin(), values.end(), n - 1, -1);
  thrust::sort(values.begin(), values.end());
  thrust::copy_if(values.begin(), values.end(), odd.begin(), IsOdd());
  thrust::inclusive_scan(odd.begin(), odd.end(), odd.begin());
  return odd.back() == 10000 * 10000 && thrust::reduce(values.begin(), values.end()) == 10000 * n;
}

SCENARIO(range_too_long) {
  const Counting<int> values(1000);
  const thrust::device_ptr<int> first(values.data);
  thrust::fill_n(first, 1000 + faulty, 3);  // <- range_too_long out-of-bounds
  return values[999] == 3;
}

__global__ void sum_then_mark(const int* values, int* total, unsigned char* marks) {
  const auto tile = groups::tiled_partition<64>(groups::this_thread_block());
  const int sum = groups::reduce(tile, values[groups::this_grid().thread_rank()], groups::plus<int>());
  if (tile.thread_rank() == 0) atomicAdd(total, sum);
  groups::this_grid().sync();
  if (threadIdx.x == 0) cuda::atomic_ref<unsigned char>(marks[blockIdx.x]).fetch_add(*total % 100);
}

SCENARIO(grid_wide) {
  Counting<int> values(2 * 128), total(1);
  Counting<unsigned char> marks(2);
  void* arguments[] = {&values.data, &total.data, &marks.data};
  cudaLaunchCooperativeKernel(sum_then_mark, 2, 128, arguments);
  return total[0] == 255 * 128 && marks[1] == 41;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
