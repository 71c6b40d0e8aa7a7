// Mistakes in grids, guards and indices. A mark here is "<- NAME KIND CAUSE", with "none" where no cause may be given.
#include <algorithm>

#include "scenario.cuh"

#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)

// Device memory that nothing has written yet.
template <class T = int>
struct Fresh {
  explicit Fresh(size_t count) : count(count) { cudaMalloc(&data, count * sizeof(T)); }
  ~Fresh() { cudaFree(data); }

  std::vector<T> values(size_t first = 0, size_t how_many = 0) const {
    std::vector<T> copy(how_many != 0 ? how_many : count);
    cudaMemcpy(copy.data(), data + first, copy.size() * sizeof(T), cudaMemcpyDeviceToHost);
    return copy;
  }
  bool is_all(T value) const { return std::ranges::count(values(), value) == count; }

  T* data = nullptr;
  size_t count;
};

static int blocks(int count, int block) { return (count + block - 1) / block; }

__global__ void fill(int* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 7;  // <- short_array out-of-bounds none
}

__global__ void fill_from(int* out, int first, int n) {
  if (const int i = first + X; i < n) out[i] = 7;
}

__global__ void fill_plane(int* out, int width, int height) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col < width && row < height) out[row * width + col] = 7;
}

__global__ void twice(int* values, int n) {
  if (const int i = X; i < n) values[i] *= 2;
}

__global__ void total(const int* values, int* sum, int n) {
  if (const int i = X; i < n) atomicAdd(sum, values[i]);
}

// Grids that fall short.

SCENARIO(rounded_down) {
  const Fresh out(1000);
  fill<<<faulty ? 3 : 4, 256>>>(out.data, 1000);  // <- rounded_down incomplete-coverage none
  return out.is_all(7);
}

SCENARIO(rounded_down_in_place) {
  const Counting<int> values(1000);
  for (int pass = 0; pass < 2; pass++)
    twice<<<faulty ? 3 : 4, 256>>>(values.data, 1000);  // <- rounded_down_in_place incomplete-coverage none
  return values[999] == 3996;
}

// The correct twin does the rest on the host.
SCENARIO(rounded_down_in_managed_memory) {
  int* values = nullptr;
  cudaMallocManaged(&values, 1000 * sizeof(int));
  std::iota(values, values + 1000, 0);
  twice<<<3, 256>>>(values, 1000);  // <- rounded_down_in_managed_memory incomplete-coverage none
  cudaDeviceSynchronize();
  for (int i = 768; i < 1000 && !faulty; i++) values[i] *= 2;
  const bool right = values[999] == 1998;
  cudaFree(values);
  return right;
}

SCENARIO(short_in_x) {
  const Fresh out(100 * 40);
  const dim3 grid(faulty ? 2 : 7, 5);
  fill_plane<<<grid, dim3(16, 8)>>>(out.data, 100, 40);  // <- short_in_x incomplete-coverage none
  return out.is_all(7);
}

SCENARIO(grid_axes_swapped) {
  const Counting<int> out(100 * 40);
  const dim3 grid = faulty ? dim3(3, 7) : dim3(7, 3);
  fill_plane<<<grid, dim3(16, 16)>>>(out.data, 100, 40);  // <- grid_axes_swapped incomplete-coverage none
  return out[3999] == 7;
}

SCENARIO(plane_launched_as_line) {
  const Fresh out(100 * 40);
  const dim3 grid(16, faulty ? 1 : 40);
  fill_plane<<<grid, 256>>>(out.data, 100, 40);  // <- plane_launched_as_line incomplete-coverage none
  return out.is_all(7);
}

SCENARIO(gap_read_by_a_kernel) {
  const Fresh out(1000);
  const Counting<int> sum(1);
  fill<<<faulty ? 1 : 4, 256>>>(out.data, 1000);  // <- gap_read_by_a_kernel incomplete-coverage none
  total<<<4, 256>>>(out.data, sum.data, 1000);
  return sum[0] == 7000;
}

__global__ void fill_rows(int* out, int rows, int columns) {
  if (const int row = X; row < rows)
    for (int column = 0; column < columns; column++) out[row * columns + column] = 7;
}

SCENARIO(a_row_for_each_thread) {
  const Fresh out(100 * 10);
  fill_rows<<<faulty ? 2 : 4, 32>>>(out.data, 100, 10);  // <- a_row_for_each_thread incomplete-coverage none
  return out.is_all(7);
}

__global__ void fill_by_one_block(int* out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = 7;
}

SCENARIO(block_too_small) {
  const Fresh out(100);
  fill_by_one_block<<<1, faulty ? 64 : 128>>>(out.data, 100);  // <- block_too_small incomplete-coverage none
  return out.is_all(7);
}

SCENARIO(pitched_rows_missed) {
  int* out = nullptr;
  size_t pitch = 0;
  cudaMallocPitch(&out, &pitch, 512, 40);
  const dim3 grid(8, faulty ? 2 : 3);
  fill_plane<<<grid, dim3(16, 16)>>>(out, pitch / 4, 40);  // <- pitched_rows_missed incomplete-coverage none
  std::vector<int> copy(128 * 40);
  cudaMemcpy2D(copy.data(), 512, out, pitch, 512, 40, cudaMemcpyDeviceToHost);
  cudaFree(out);
  return copy.back() == 7;
}

__global__ void fill_swapped(int* out, int width, int height) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col < height && row < width) out[row * width + col] = 7;  // <- swapped_limits out-of-bounds wrong-guard
}

SCENARIO(guard_beyond_the_array) {
  const Fresh out(100 * 40);
  const auto kernel = faulty ? fill_swapped : fill_plane;
  const dim3 grid(7, faulty ? 2 : 3);
  kernel<<<grid, dim3(16, 16)>>>(out.data, 100, 40);  // <- guard_beyond_the_array incomplete-coverage wrong-guard
  return out.is_all(7);
}

__global__ void fill_a_copy(int* out, int n) {
  int value = 7;
  out = &value;
  if (X < n) *out = 8;
}

SCENARIO(results_stay_local) {
  const Fresh out(64);
  (faulty ? fill_a_copy : fill)<<<1, 64>>>(out.data, 64);  // <- results_stay_local incomplete-coverage empty-kernel
  return out.is_all(7);
}

// Short grids that are meant.

SCENARIO(chunks_by_index) {
  const Fresh out(10000);
  bool right = true;
  for (int first = 0; first < 10000; first += 128) {
    fill_from<<<2, 64>>>(out.data, first, 10000);
    right &= out.values(first, std::min(128, 10000 - first)).back() == 7;
  }
  return right && out.is_all(7);
}

SCENARIO(chunks_backwards_by_pointer) {
  const Counting<int> out(1000);
  for (int first = 768; first >= 0; first -= 256) twice<<<1, 256>>>(out.data + first, 1000 - first);
  return out[999] == 1998;
}

SCENARIO(chunks_with_a_preview) {
  const Fresh out(1000);
  for (int first = 0; first < 1000; first += 256) {
    fill_from<<<1, 256>>>(out.data, first, 1000);
    out.values();
  }
  return out.is_all(7);
}

SCENARIO(rest_by_another_kernel) {
  const Fresh out(1000);
  fill<<<3, 256>>>(out.data, 1000);
  fill_from<<<1, 256>>>(out.data, 768, 1000);
  return out.is_all(7);
}

SCENARIO(rest_done_first) {
  const Counting<int> values(1000);
  twice<<<1, 232>>>(values.data + 768, 232);
  twice<<<3, 256>>>(values.data, 1000);
  return values[999] == 1998;
}

SCENARIO(rest_by_a_set) {
  const Fresh out(1000);
  fill<<<3, 256>>>(out.data, 1000);
  cudaMemset(out.data + 768, 0, 232 * sizeof(int));
  return out.values()[999] == 0;
}

__global__ void fill_indirectly(int* const* out) { (*out)[768 + threadIdx.x] = 7; }

SCENARIO(rest_through_a_loaded_pointer) {
  const Fresh out(1000);
  const Fresh<int*> table(1);
  cudaMemcpy(table.data, &out.data, sizeof(int*), cudaMemcpyHostToDevice);
  fill<<<3, 256>>>(out.data, 1000);
  fill_indirectly<<<1, 232>>>(table.data);
  return out.is_all(7);
}

SCENARIO(rest_never_used) {
  const Fresh out(1000);
  const Counting<int> sum(1);
  fill<<<2, 256>>>(out.data, 1000);
  total<<<4, 256>>>(out.data, sum.data, 512);
  return sum[0] == 7 * 512 && out.values(0, 512).back() == 7;
}

SCENARIO(part_of_a_filled_array) {
  const Counting<int> values(1000);
  twice<<<2, 256>>>(values.data, 1000);
  return values[511] == 1022 && values[512] == 512;
}

__global__ void fill_by_strides(int* out, int n) {
  for (int i = X; i < n; i += gridDim.x * blockDim.x) out[i] = 7;
}

__global__ void fill_both_halves(int* out, int half, int n) {
  if (X < n) out[X] = 7;
  if (X + half < n) out[X + half] = 7;
}

SCENARIO(several_elements_for_each_thread) {
  const Fresh strided(1000), halves(1000);
  fill_by_strides<<<3, 256>>>(strided.data, 1000);
  fill_both_halves<<<2, 250>>>(halves.data, 500, 1000);
  return strided.is_all(7) && halves.is_all(7);
}

__global__ void warm_up(int* /*out*/) {}

SCENARIO(kernel_written_empty) {
  const Fresh out(64);
  warm_up<<<1, 64>>>(out.data);
  return out.values().size() == 64;
}

// Overruns.

SCENARIO(swapped_limits) {
  const Fresh out(100 * 40);
  (faulty ? fill_swapped : fill_plane)<<<dim3(7, 3), dim3(16, 16)>>>(out.data, 100, 40);
  return faulty || out.is_all(7);
}

template <int mistake>
__global__ void paint(int* out, int width, int height) {
  const int x = X, y = Y;
  switch (mistake) {
    case 0:
      if (x < width) out[y * width + x] = 7;  // <- one_axis_unguarded out-of-bounds missing-guard
      break;
    case 1:
      if (x < width && y <= height) out[y * width + x] = 7;  // <- a_row_too_many out-of-bounds off-by-one
      break;
    case 2:
      if (x >= width && y >= height) return;
      out[y * width + x] = 7;  // <- tests_joined_wrongly out-of-bounds wrong-guard
      break;
    case 3:
      if (x < width && y < width) out[y * width + x] = 7;  // <- one_limit_for_both out-of-bounds wrong-guard
      break;
    default:
      if (x < height && y < width) out[y * width + x] = 7;  // <- stride_of_the_wrong_side out-of-bounds none
  }
}

static bool paint_with(void (*mistaken)(int*, int, int), dim3 grid = {7, 3}) {
  const Counting<int> out(100 * 40);
  (faulty ? mistaken : fill_plane)<<<faulty ? grid : dim3(7, 3), dim3(16, 16)>>>(out.data, 100, 40);
  return out[3999] == 7;
}

SCENARIO(one_axis_unguarded) { return paint_with(paint<0>); }
SCENARIO(a_row_too_many) { return paint_with(paint<1>); }
SCENARIO(tests_joined_wrongly) { return paint_with(paint<2>); }
SCENARIO(one_limit_for_both) { return paint_with(paint<3>); }
SCENARIO(stride_of_the_wrong_side) { return paint_with(paint<4>, {3, 7}); }

__global__ void row_above(const int* in, int* out, int width, int height, int first_row) {
  const int x = X, y = Y;
  if (x >= width || y >= height || y < first_row) return;
  out[y * width + x] = in[(y - 1) * width + x];  // <- neighbour_above out-of-bounds off-by-one
}

SCENARIO(neighbour_above) {
  const Counting<int> in(100 * 40), out(100 * 40);
  row_above<<<dim3(7, 3), dim3(16, 16)>>>(in.data, out.data, 100, 40, faulty ? 0 : 1);
  return out[100] == 0;
}

SCENARIO(short_array) {
  const Fresh out(faulty ? 500 : 1000);
  fill<<<4, 256>>>(out.data, 1000);
  return out.is_all(7);
}

__global__ void copy_start(const int* in, int* out, int limit, int out_count) {
  if (const int i = X; i < limit) out[i] = in[i] + out_count;  // <- limit_of_another_array out-of-bounds wrong-guard
}

SCENARIO(limit_of_another_array) {
  const Counting<int> in(1000), out(600);
  copy_start<<<4, 256>>>(in.data, out.data, faulty ? 1000 : 600, 600);
  return out[599] == 1199;
}

__global__ void unguarded(int* out) { out[X] = 7; }  // <- one_spare_thread out-of-bounds missing-guard

SCENARIO(one_spare_thread) {
  const Fresh out(faulty ? 255 : 256);
  unguarded<<<2, 128>>>(out.data);
  return out.is_all(7);
}

__global__ void store_after_guard(const int* in, int* out, int n) {
  const int i = X;
  int value = 0;
  if (i < n) value = in[i];
  out[i] = value;  // <- store_outside out-of-bounds store-outside-guard
}

SCENARIO(store_outside) {
  const int n = faulty ? 1000 : 1024;
  const Counting<int> in(n), out(n);
  store_after_guard<<<4, 256>>>(in.data, out.data, n);
  return out[999] == 999;
}

struct Point {
  float x, y, z;
};

__global__ void place(Point* points, int n) {
  if (const int i = X; i < n) points[i].z = 1;  // <- structs_counted_as_bytes out-of-bounds size-in-elements
}

SCENARIO(structs_counted_as_bytes) {
  Point* points = nullptr;
  cudaMalloc(&points, faulty ? 300 : 300 * 12);
  place<<<2, 256>>>(points, 300);
  return cudaFree(points) == cudaSuccess;
}

__global__ void clear(int* out, int n) {
  if (const int i = X; i < n) out[i] = 0;  // <- bytes_counted_as_elements out-of-bounds wrong-guard
}

SCENARIO(bytes_counted_as_elements) {
  const Fresh out(100);
  const int n = faulty ? 400 : 100;
  clear<<<blocks(n, 64), 64>>>(out.data, n);
  return out.is_all(0);
}

__global__ void fill_pitched(int* out, size_t step, int width, int height) {
  if (X < width && Y < height) out[Y * step + X] = 7;  // <- pitch_counted_as_elements out-of-bounds width-as-pitch
}

SCENARIO(pitch_counted_as_elements) {
  int* out = nullptr;
  size_t pitch = 0;
  cudaMallocPitch(&out, &pitch, 400, 40);
  fill_pitched<<<dim3(7, 3), dim3(16, 16)>>>(out, faulty ? pitch : pitch / sizeof(int), 100, 40);
  return cudaFree(out) == cudaSuccess;
}

template <class Index>
__global__ void sample(const int* in, int* out, int count) {
  const int i = X;
  out[i] = in[Index{i} * i * 4099 / count];  // <- square_overflows out-of-bounds index-overflow
}

SCENARIO(square_overflows) {
  const Counting<int> in(5000), out(1024);
  (faulty ? sample<int> : sample<long long>)<<<4, 256>>>(in.data, out.data, 1000000);
  return out[1000] == 4099;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
