// Times each kernel and prints "name milliseconds checksum". With `--faulty`, each result array is one element short,
// to show that the checks are on. `--small` shrinks the inputs for the CPU device; `--once` times a single launch.
// `--first` times the first launch at full size, after small ones that get each kernel compiled.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "kernels.cuh"

namespace {

bool faulty = false, small = false, once = false, first = false;
std::mt19937 generator;

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) {
    cudaMalloc(&data_, count * sizeof(T));
    cudaMemset(data_, 0, count * sizeof(T));
  }
  DeviceArray(size_t count, const std::function<T(size_t)>& element) : DeviceArray(count) { fill(element); }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  void fill(const std::function<T(size_t)>& element) {
    std::vector<T> host(count_);
    for (size_t i = 0; i < count_; i++) host[i] = element(i);
    cudaMemcpy(data_, host.data(), count_ * sizeof(T), cudaMemcpyHostToDevice);
  }
  unsigned checksum() const {
    std::vector<unsigned> words(count_ * sizeof(T) / 4);
    cudaMemcpy(words.data(), data_, words.size() * 4, cudaMemcpyDeviceToHost);
    unsigned sum = 0;
    for (const unsigned word : words) sum = sum * 31 + word;
    return sum;
  }
  operator T*() const { return data_; }

 private:
  T* data_ = nullptr;
  size_t count_;
};

float random_float(size_t) { return generator() % 1024 / 1024.0F; }
float4 random_float4(size_t i) { return {random_float(i), random_float(i), random_float(i), random_float(i)}; }

// The median of several timings, each of a few launches in a row. `touched` is how much of the result the kernel
// writes.
template <class T>
void measure(const char* name, size_t touched, const std::function<void(T*)>& launch) {
  const DeviceArray<T> result(touched - faulty);
  if (!first) launch(result);
  unsigned checksum = result.checksum();
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  const int launches = once ? 1 : 5;
  std::vector<float> times(once ? 1 : 9);
  for (float& time : times) {
    cudaEventRecord(start);
    for (int i = 0; i < launches; i++) launch(result);
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&time, start, stop);
  }
  if (first) checksum = result.checksum();
  std::sort(times.begin(), times.end());
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) {
    fprintf(stderr, "%s: %s\n", name, cudaGetErrorString(status));
    exit(1);
  }
  printf("%s %.5f %08x\n", name, times[times.size() / 2] / launches, checksum);
}

void streaming() {
  const int n = small ? 1 << 14 : 1 << 26, side = small ? 128 : 8192, blocks = small ? 4 : 2048;
  const DeviceArray<float> x(n, random_float);
  const dim3 patch(32, 8), patches(side / 32, side / 8);
  const auto* quads = reinterpret_cast<const float4*>(static_cast<float*>(x));
  const auto* words = reinterpret_cast<const int*>(quads);
  std::vector<float> weights(25, 0.04F);
  cudaMemcpyToSymbol(filter, weights.data(), sizeof filter);
  measure<float>("saxpy", n, [&](float* y) { saxpy<<<n / BLOCK, BLOCK>>>(2, x, y, n); });
  measure<float4>("triad4", n / 8, [&](float4* out) { triad4<<<blocks, BLOCK>>>(quads, quads + n / 8, out, n / 8); });
  measure<float>("stencil2d", n - side - 1, [&](float* out) { stencil2d<<<patches, patch>>>(x, out, side, side); });
  measure<float>("convolve", n - 2 * side - 2, [&](float* out) { convolve<<<patches, patch>>>(x, out, side, side); });
  measure<float>("transpose", n,
                 [&](float* out) { transpose<<<dim3(side / TILE, side / TILE), patch>>>(x, out, side); });
  measure<int>("scan", n, [&](int* out) { scan<<<n / BLOCK, BLOCK, BLOCK * sizeof(int)>>>(words, out); });
  measure<int>("reduce", 2, [&](int* total) { reduce<<<blocks, BLOCK>>>(words, total + 1, n); });
  const DeviceArray<unsigned char> bytes(n, [](size_t) { return generator(); });
  measure<unsigned>("histogram", 256, [&](unsigned* bins) { histogram<<<blocks, 256>>>(bytes, bins, n); });
}

void irregular() {
  const int n = small ? 1 << 13 : 1 << 24, rows = n / 16;
  const DeviceArray<float> values(n, random_float);
  const DeviceArray<int> anywhere(n, [&](size_t) { return generator() % n; });
  measure<float>("gather", n, [&](float* out) { gather<<<n / BLOCK, BLOCK>>>(values, anywhere, out, n); });

  const DeviceArray<int> starts(rows + 1, [&](size_t row) { return 16 * row - (row == 0 ? 0 : generator() % 12); });
  const DeviceArray<int> columns(n, [&](size_t k) { return (k / 16 + generator() % 512) % rows; });
  measure<float>("spmv", rows,
                 [&](float* y) { spmv<<<rows / BLOCK, BLOCK>>>(starts, columns, values, values, y, rows); });

  DeviceArray<Node> nodes(rows);
  nodes.fill([&](size_t i) { return Node{nodes + generator() % rows, static_cast<int>(i)}; });
  measure<int>("walk_lists", rows, [&](int* sums) { walk_lists<<<rows / BLOCK, BLOCK>>>(nodes, sums, 32); });
}

void compute_bound() {
  const int n = small ? 128 : 2048, bodies = small ? 256 : 1 << 15;
  const DeviceArray<float> a(n * n, random_float), b(n * n, random_float);
  const dim3 tile(TILE, TILE), tiles(n / TILE, n / TILE);
  measure<float>("matmul_naive", n * n,
                 [&](float* c) { matmul_naive<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(a, b, c, n); });
  measure<float>("matmul_tiled", n * n, [&](float* c) { matmul_tiled<<<tiles, tile>>>(a, b, c, n); });
  measure<float>("matmul_registers", n * n,
                 [&](float* c) { matmul_registers<<<dim3(n / 128, n / 128), 256>>>(a, b, c, n); });
  measure<int>("mandelbrot", n * n, [&](int* steps) { mandelbrot<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(steps, n); });
  const DeviceArray<float4> positions(bodies, random_float4);
  measure<float4>("nbody", bodies, [&](float4* forces) { nbody<<<bodies / 128, 128>>>(positions, forces, bodies); });
}

}  // namespace

int main(int argc, char** argv) {
  const auto given = [&](const std::string& flag) { return std::find(argv, argv + argc, flag) != argv + argc; };
  faulty = given("--faulty");
  first = given("--first");
  once = first || given("--once");
  for (const bool is_warm_up : {true, false}) {
    if (is_warm_up && !first) continue;
    small = is_warm_up || given("--small");
    generator.seed(1);
    streaming();
    irregular();
    compute_bound();
  }
}
