// The benchmark's kernels, written as people write them.
#pragma once

constexpr int TILE = 32;
constexpr int BLOCK = 256;

__global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void triad4(const float4* a, const float4* b, float4* out, size_t n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const float4 p = a[i], q = b[i];
    out[i] = {p.x + 2 * q.x, p.y + 2 * q.y, p.z + 2 * q.z, p.w + 2 * q.w};
  }
}

__global__ void stencil2d(const float* in, float* out, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  const int i = y * width + x;
  out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

__constant__ float filter[25];

__global__ void convolve(const float* in, float* out, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 2 || y < 2 || x >= width - 2 || y >= height - 2) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++) sum += filter[(dy + 2) * 5 + dx + 2] * in[(y + dy) * width + x + dx];
  out[y * width + x] = sum;
}

__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[TILE][TILE + 1];
  const int x = blockIdx.x * TILE, y = blockIdx.y * TILE;
  for (int row = 0; row < TILE; row += 8)
    tile[threadIdx.y + row][threadIdx.x] = in[(y + threadIdx.y + row) * n + x + threadIdx.x];
  __syncthreads();
  for (int row = 0; row < TILE; row += 8)
    out[(x + threadIdx.y + row) * n + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y + row];
}

__global__ void gather(const float* table, const int* index, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = table[index[i]];
}

__global__ void spmv(const int* starts, const int* columns, const float* values, const float* x, float* y, int rows) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
  y[row] = sum;
}

__global__ void histogram(const unsigned char* data, unsigned* bins, int n) {
  __shared__ unsigned counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&counts[data[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

__global__ void scan(const int* in, int* out) {
  extern __shared__ int sums[];
  const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  sums[t] = in[i];
  __syncthreads();
  for (int distance = 1; distance < blockDim.x; distance *= 2) {
    const int before = t >= distance ? sums[t - distance] : 0;
    __syncthreads();
    sums[t] += before;
    __syncthreads();
  }
  out[i] = sums[t];
}

__global__ void reduce(const int* in, int* total, int n) {
  __shared__ int partial[BLOCK / 32];
  int sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < BLOCK / 32) atomicAdd(total, partial[threadIdx.x]);
}

__global__ void matmul_naive(const float* a, const float* b, float* c, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
  c[y * n + x] = sum;
}

__global__ void matmul_tiled(const float* a, const float* b, float* c, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  const int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * TILE + tx, y = blockIdx.y * TILE + ty;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[ty][tx] = a[y * n + start + tx];
    right[ty][tx] = b[(start + ty) * n + x];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[ty][k] * right[k][tx];
    __syncthreads();
  }
  c[y * n + x] = sum;
}

// Each thread keeps an 8 by 8 patch of the product in registers.
__global__ void __launch_bounds__(256) matmul_registers(const float* a, const float* b, float* c, int n) {
  __shared__ float left[8][128], right[8][128];
  const int t = threadIdx.x, tx = t % 16 * 8, ty = t / 16 * 8;
  a += blockIdx.y * 128 * n;
  b += blockIdx.x * 128;
  float sums[8][8] = {};
  for (int start = 0; start < n; start += 8) {
    for (int i = 0; i < 4; i++) {
      left[t % 2 * 4 + i][t / 2] = a[t / 2 * n + start + t % 2 * 4 + i];
      right[t / 32][t % 32 * 4 + i] = b[(start + t / 32) * n + t % 32 * 4 + i];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; k++)
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) sums[i][j] += left[k][ty + i] * right[k][tx + j];
    __syncthreads();
  }
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 8; j++) c[(blockIdx.y * 128 + ty + i) * n + blockIdx.x * 128 + tx + j] = sums[i][j];
}

__global__ void nbody(const float4* bodies, float4* forces, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 me = bodies[i];
  float4 force = {};
  for (int j = 0; j < n; j++) {
    const float4 other = bodies[j];
    const float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
    const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01F), pull = other.w * inverse * inverse * inverse;
    force = {force.x + dx * pull, force.y + dy * pull, force.z + dz * pull, 0};
  }
  forces[i] = force;
}

__global__ void mandelbrot(int* steps, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const float cr = 3.0F * x / n - 2, ci = 3.0F * y / n - 1.5F;
  int step = 0;
  for (float r = 0, i = 0; step < 500 && r * r + i * i < 4; step++) {
    const float next = r * r - i * i + cr;
    i = 2 * r * i + ci;
    r = next;
  }
  steps[y * n + x] = step;
}

struct Node {
  const Node* next;
  int value;
};

__global__ void walk_lists(const Node* nodes, int* sums, int steps) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = 0;
  const Node* node = &nodes[i];
  for (int step = 0; step < steps; step++, node = node->next) sum += node->value;
  sums[i] = sum;
}
