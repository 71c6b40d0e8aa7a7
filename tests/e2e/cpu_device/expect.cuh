// A program ends with `return verdict();`, which prints "ok" if every expectation held.
#pragma once

#include <cstdio>

inline int failures = 0;

#define EXPECT(...) ((__VA_ARGS__) ? 0 : (++failures, printf("line %d: %s\n", __LINE__, #__VA_ARGS__)))

// Zeroed managed memory, which is freed at the end of its scope.
template <class T>
struct Managed {
  explicit Managed(size_t count = 1) {
    cudaMallocManaged(&data, count * sizeof(T));
    cudaMemset(data, 0, count * sizeof(T));
  }
  Managed(const Managed&) = delete;
  ~Managed() { cudaFree(data); }
  operator T*() const { return data; }
  T& at(size_t index) const { return cudaDeviceSynchronize(), data[index]; }

  T* data = nullptr;
};

inline int verdict() {
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess);
  puts(failures == 0 ? "ok" : "wrong result");
  return failures;
}
