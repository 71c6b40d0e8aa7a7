// For a build that has machine code only.
#include "scenario.cuh"

__global__ void twice(int* values) { values[threadIdx.x] *= 2; }

SCENARIO(host_argument) {
  std::vector<int> on_host(32);
  const Counting<int> on_device(32);
  twice<<<1, 32>>>(faulty ? on_host.data() : on_device.data);  // <- host_argument host-pointer-on-device
  return on_device[31] == 62;
}

SCENARIO(freed_argument) {
  const Counting<int> kept(32);
  int* freed = nullptr;
  cudaMalloc(&freed, 128);
  cudaFree(freed);
  twice<<<1, 32>>>(faulty ? freed : kept.data);  // <- freed_argument use-after-free
  return kept[31] == 62;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
