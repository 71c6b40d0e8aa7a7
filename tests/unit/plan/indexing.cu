// Kernels whose formulas are compared with a run. Each takes (out, in, n, m).
#define KERNEL(name) extern "C" __global__ void name(int* out, const int* in, int n, int m)
#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)

KERNEL(guarded) {
  const int i = X;
  if (i < n) out[i] = in[i + 1];
}

KERNEL(plane) {
  const int x = X, y = Y;
  if (x >= n || y >= m) return;
  out[y * n + x] = in[x * m + y];
}

KERNEL(interior) {
  const int x = X, y = Y;
  if (x > 0 && x < n - 1 && y > 0 && y < m - 1) out[y * n + x] = in[(y - 1) * n + x] + in[y * n + x + 1];
}

KERNEL(grid_stride) {
  for (size_t i = X; i < n; i += gridDim.x * blockDim.x) out[i] = 1;
}

KERNEL(unrolled_grid_stride) {
  const int first = X, stride = gridDim.x * blockDim.x;
  for (int i = first; i < n; i += stride) out[i] = 1;
}

KERNEL(rows) {
  const int row = X;
  if (row >= n) return;
  for (int column = 0; column < m; column++) out[row * m + column] = column;
}

KERNEL(nested) {
  for (int y = Y; y < m; y += gridDim.y * blockDim.y)
    for (int x = X; x < n; x += gridDim.x * blockDim.x) out[y * n + x] = 1;
}

KERNEL(downwards) {
#pragma unroll 1
  for (int i = n - 1 - static_cast<int>(threadIdx.x); i >= 0; i -= 3) out[i] = 1;
}

KERNEL(at_least_once) {
  int i = X;
#pragma unroll 1
  do {
    out[i] = 1;
    i += 5;
  } while (i < n);
}

KERNEL(triangle) {
  const int row = X;
  for (int column = 0; column <= row && column < m; column++) out[row * m + column] = 1;
}

KERNEL(until_zero) {
  int i = X;
  while (i < n && in[i] != 0) i += 2;
  out[i] = 1;
}

KERNEL(after_a_branch) {
  const int i = X;
  if (in[i] > 3 || i == 2) out[i + n] = 2;
  out[i] = 1;
}

KERNEL(gathered) { out[in[X]] = 1; }

KERNEL(divided) {
  const int i = X;
  if (i < n * m / 2) out[i / (m + 1) * 100 + i % (m + 1)] = in[i / 3] + in[(i & 6) | 1] + in[min(i, n)] + in[i >> 2];
}

KERNEL(chosen) {
  const int i = X;
  out[n > m ? i : 2 * i] = in[i < n ? i : 0];
}

KERNEL(doubling) {
  for (int step = 1; step < n; step *= 2)
    if (threadIdx.x < step) out[threadIdx.x + step] = 1;
}

KERNEL(tiled) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[X];
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = tile[m & 7];
}

KERNEL(wrapping) { out[static_cast<int>(X) * n] = 1; }

KERNEL(by_pointer) {
#pragma unroll 1
  for (int* at = out + threadIdx.x; at < out + n; at += 4) *at = 1;
}

__device__ __noinline__ void set(int* at) { *at = 1; }
KERNEL(calling) { set(out + X); }

KERNEL(empty) {}
