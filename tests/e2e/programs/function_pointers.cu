// Function addresses that pass from one kernel, or from the host, to another.
#include <cstdint>
#include <new>

#include "scenario.cuh"

struct Shape {
  __device__ virtual int corner(const int* corners) const = 0;
};
struct Point : Shape {
  __device__ int corner(const int* corners) const override { return corners[0]; }
};
struct Square : Shape {
  __device__ int corner(const int* corners) const override { return corners[3]; }  // <- virtual_call out-of-bounds
};

__global__ void make_shapes(uint64_t* room) {
  new (room) Point();
  new (room + 1) Square();
}
__global__ void ask_shapes(const uint64_t* room, const int* corners, int* out) {
  out[threadIdx.x] = reinterpret_cast<const Shape*>(room + threadIdx.x)->corner(corners);
}

SCENARIO(virtual_call) {
  const Counting<uint64_t> room(2);
  const Counting<int> corners(4 - faulty), out(2);
  make_shapes<<<1, 1>>>(room.data);
  ask_shapes<<<1, 2>>>(room.data, corners.data, out.data);
  return out[0] == 0 && out[1] == 3;
}

using Operation = void (*)(int*, int);
__device__ void negate(int* values, int index) { values[index] *= -1; }  // <- pointer_from_host out-of-bounds
__device__ Operation chosen = negate;
__global__ void apply(Operation operation, int* values) { operation(values, threadIdx.x); }

SCENARIO(pointer_from_host) {
  Operation operation = nullptr;
  cudaMemcpyFromSymbol(&operation, chosen, sizeof operation);
  const Counting<int> values(8);
  apply<<<1, 8 + faulty>>>(operation, values.data);
  return values[7] == -7;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
