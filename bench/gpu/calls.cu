// Times the host's side of the commonest calls, and prints "name milliseconds -". `--start-only` makes one launch.
#include <chrono>
#include <cstdio>

__global__ void touch(int* first, const int* second, int n) {
  if (threadIdx.x < n) first[threadIdx.x] += second[threadIdx.x];
}

template <class Call>
void measure(const char* name, int times, Call call) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < times; i++) call();
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
  printf("%s %.6f -\n", name, spent.count() / times);
}

int main(int argc, char**) {
  int *first, *second, host[32] = {};
  cudaMalloc(&first, sizeof host);
  cudaMalloc(&second, sizeof host);
  for (int* array : {first, second}) cudaMemset(array, 0, sizeof host);
  touch<<<1, 32>>>(first, second, 32);
  cudaDeviceSynchronize();
  if (argc == 1) {
    measure("launch", 10000, [&] { touch<<<1, 32>>>(first, second, 32); });
    measure("copy", 2000, [&] { cudaMemcpy(host, first, sizeof host, cudaMemcpyDeviceToHost); });
    measure("malloc_and_free", 2000, [&] {
      int* scratch;
      cudaMalloc(&scratch, 4096);
      cudaFree(scratch);
    });
  }
  cudaFree(first);
  cudaFree(second);
}
