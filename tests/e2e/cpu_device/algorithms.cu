// Thrust and CUB, against the standard library.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <numeric>
#include <random>
#include <vector>

#include "expect.cuh"

struct IsOdd {
  __host__ __device__ bool operator()(int value) const { return value % 2 != 0; }
};

std::vector<int> on_host(const thrust::device_vector<int>& device) {
  std::vector<int> host(device.size());
  thrust::copy(device.begin(), device.end(), host.begin());
  return host;
}

int main() {
  constexpr int count = 100003, bins = 64;
  std::vector<int> values(count), expected(count);
  std::generate(values.begin(), values.end(), [random = std::mt19937(1)]() mutable { return random() % (bins * 100); });
  thrust::device_vector<int> in(values.begin(), values.end()), out(count), histogram(bins);

  EXPECT(thrust::reduce(in.begin(), in.end()) == std::accumulate(values.begin(), values.end(), 0));

  thrust::inclusive_scan(in.begin(), in.end(), out.begin());
  std::partial_sum(values.begin(), values.end(), expected.begin());
  EXPECT(on_host(out) == expected);

  out.erase(thrust::copy_if(in.begin(), in.end(), out.begin(), IsOdd()), out.end());
  expected.erase(std::copy_if(values.begin(), values.end(), expected.begin(), IsOdd()), expected.end());
  EXPECT(on_host(out) == expected);

  size_t size = 0;
  const auto count_bins = [&](void* scratch) {
    cub::DeviceHistogram::HistogramEven(scratch, size, in.data().get(), histogram.data().get(), bins + 1, 0, bins * 100,
                                        count);
  };
  count_bins(nullptr);
  thrust::device_vector<char> scratch(size);
  count_bins(scratch.data().get());
  expected.assign(bins, 0);
  for (const int value : values) ++expected[value / 100];
  EXPECT(on_host(histogram) == expected);

  thrust::sort(in.begin(), in.end());
  std::sort(values.begin(), values.end());
  EXPECT(on_host(in) == values);
  return verdict();
}
