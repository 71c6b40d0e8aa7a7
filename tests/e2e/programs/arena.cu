// A pool of the program's own, and launches whose arguments the compiler cannot check.
#include "../../../include/cuwhy/pool.h"
#include "scenario.cuh"

__global__ void fill(int* values, int count) {
  if (threadIdx.x < count) values[threadIdx.x] = 7;  // <- neighbour out-of-bounds <- given_back use-after-free
}

__global__ void fill_back(int* end) { end[-1 - static_cast<int>(threadIdx.x)] = 7; }

class Arena {
 public:
  int* take(size_t count) {
    int* const block = memory_.data + used_;
    used_ += count;
    cuwhy_pool_allocated(block, count * sizeof(int));
    return block;
  }
  int operator[](size_t index) const { return memory_[index]; }

 private:
  Counting<int> memory_{256};
  size_t used_ = 0;
};

SCENARIO(neighbour) {
  Arena arena;
  int* const first = arena.take(32);
  arena.take(32);
  fill<<<1, 64>>>(first, faulty ? 33 : 32);
  return arena[31] == 7 && arena[32] == 32;
}

SCENARIO(given_back) {
  Arena arena;
  int* const block = arena.take(32);
  if (faulty) cuwhy_pool_freed(block);
  fill<<<1, 32>>>(block, 32);
  cuwhy_pool_freed(block);
  return arena[31] == 7;
}

SCENARIO(end_of_a_block_is_the_start_of_the_next) {
  Arena arena;
  int* const first = arena.take(32);
  arena.take(32);
  fill_back<<<1, 32>>>(first + 32);
  return arena[0] == 7;
}

SCENARIO(pointer_in_place_of_its_address) {
  Counting<int> values(32);
  int count = 32;
  void* arguments[] = {faulty ? static_cast<void*>(values.data) : &values.data, &count};
  cudaLaunchKernel(fill, 1, 32, arguments);  // <- pointer_in_place_of_its_address argument-mismatch
  return values[31] == 7;
}

SCENARIO(swapped) {
  Counting<int> values(32);
  long count = 32;
  void* arguments[] = {&values.data, &count};
  if (faulty) std::swap(arguments[0], arguments[1]);
  cudaLaunchKernel(fill, 1, 32, arguments);  // <- swapped argument-mismatch
  return values[31] == 7;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
