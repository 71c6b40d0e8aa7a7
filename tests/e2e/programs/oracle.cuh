// Runs generated bodies both as kernels and on the host, where each access is checked by the plainest means. Prints
// the arrays in which the host found faults, and fails if the two disagree on any result.
#pragma once

#include <random>
#include <set>

#include "scenario.cuh"

constexpr int THREADS = 64, SHARED = 96;

struct OnDevice {
  __device__ int read(const int* array, long long index) const { return array[index]; }
  __device__ void write(int* array, long long index, int value) const { array[index] = value; }
};

struct OnHost {
  std::map<const int*, std::pair<const char*, long long>> arrays;
  std::set<std::string>* faulted;

  bool admits(const int* array, long long index) const {
    const auto [name, size] = arrays.at(array);
    if (index < 0 || index >= size) faulted->insert(name);
    return index >= 0 && index < size;
  }
  int read(const int* array, long long index) const { return admits(array, index) ? array[index] : 0; }
  void write(int* array, long long index, int value) const {
    if (admits(array, index)) array[index] = value;
  }
};

#define BODY(name, ...)                                                                                             \
  template <class Memory>                                                                                           \
  __host__ __device__ void body_##name(const Memory& memory, const int* a, const int* b, const int* tile, int* out, \
                                       int t, int n, int step) {                                                    \
    unsigned sum = 0;                                                                                               \
    __VA_ARGS__                                                                                                     \
    memory.write(out, t, sum);                                                                                      \
  }                                                                                                                 \
  __global__ void name(const int* a, const int* b, int* out, int n, int step) {                                     \
    __shared__ int tile[SHARED];                                                                                    \
    for (int i = threadIdx.x; i < SHARED; i += THREADS) tile[i] = i;                                                \
    __syncthreads();                                                                                                \
    body_##name(OnDevice(), a, b, tile, out, threadIdx.x, n, step);                                                 \
  }

template <class Kernel, class Body>
bool agrees(const char* name, Kernel kernel, Body body, int a_size, int b_size, int n, int step) {
  const Counting<int> a(a_size), b(b_size), tile(SHARED), out(THREADS);
  kernel<<<1, THREADS>>>(a.data, b.data, out.data, n, step);
  std::vector<int> host_a = a.values(), host_b = b.values(), host_tile = tile.values(), host_out(THREADS);
  std::set<std::string> faulted;
  const OnHost memory = {{{host_a.data(), {"a", a_size}},
                          {host_b.data(), {"b", b_size}},
                          {host_tile.data(), {"tile", SHARED}},
                          {host_out.data(), {"out", THREADS}}},
                         &faulted};
  for (int t = 0; t < THREADS; t++)
    body(memory, host_a.data(), host_b.data(), host_tile.data(), host_out.data(), t, n, step);
  for (const std::string& array : faulted) printf("%s %s\n", name, array.c_str());
  if (out.values() != host_out) printf("%s DIFFERS\n", name);
  return out.values() == host_out;
}
