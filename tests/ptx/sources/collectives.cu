// CUB and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

namespace cg = cooperative_groups;

__global__ void scan_and_reduce(const int* in, int* out) {
  using Scan = cub::BlockScan<int, 128>;
  using Reduce = cub::BlockReduce<double, 128>;
  __shared__ Scan::TempStorage scan;
  __shared__ Reduce::TempStorage reduce;
  int value = in[threadIdx.x];
  Scan(scan).ExclusiveSum(value, value);
  out[threadIdx.x] = value + Reduce(reduce).Sum(value * 0.5);
}

__global__ void groups(const int* in, int* out) {
  __shared__ int staged[256];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, staged, in, sizeof staged);
  cg::wait(block);
  auto tile = cg::tiled_partition<16>(block);
  const int sum = cg::reduce(tile, staged[block.thread_rank()], cg::plus<int>());
  if (tile.any(sum > 3)) atomicAdd(out, cg::coalesced_threads().shfl(sum, 0));
  cg::this_grid().sync();
}
