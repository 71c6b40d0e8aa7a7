// The host touches what only the device can reach. Each faulty run ends in a segmentation fault.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "scenario.cuh"

SCENARIO(element) {
  const Counting<int> values(8);
  const volatile int* data = values.data;
  if (!faulty) return values[3] == 3;
  return data[3] == 3;  // <- element device-pointer-on-host
}

SCENARIO(in_libc) {
  const Counting<int> values(8);
  void* (*volatile set)(void*, int, size_t) = memset;
  if (faulty) set(values.data, 0, 32);  // <- in_libc device-pointer-on-host
  return cudaMemset(values.data, 0, 32) == cudaSuccess;
}

SCENARIO(member) {
  int **table = nullptr, *row = nullptr;
  cudaMalloc(&table, sizeof row);
  cudaMalloc(faulty ? table : &row, 64);  // <- member device-pointer-on-host
  return cudaFree(row) == cudaSuccess && cudaFree(table) == cudaSuccess;
}

SCENARIO(own_handler) {
  signal(SIGSEGV, [](int) {
    puts("ok");
    fflush(stdout);
    _exit(0);
  });
  const Counting<int> values(8);
  volatile int* volatile nowhere = nullptr;
  return *nowhere == 0;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
