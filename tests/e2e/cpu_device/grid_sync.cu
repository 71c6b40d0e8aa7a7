// A cooperative launch, whose barrier lies in memory of the driver's.
#include <cooperative_groups.h>

#include "expect.cuh"

__global__ void reverse_across_grid(int* cells, int* out) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  cells[grid.thread_rank()] = grid.thread_rank();
  grid.sync();
  out[grid.thread_rank()] = cells[grid.size() - 1 - grid.thread_rank()];
}

int main() {
  Managed<int> cells(512), out(512);
  void* arguments[] = {&cells.data, &out.data};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(reverse_across_grid), 8, 64, arguments);
  EXPECT(out.at(0) == 511 && out.at(500) == 11);
  return verdict();
}
