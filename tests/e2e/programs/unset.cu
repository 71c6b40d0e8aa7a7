// Memory and variables that are used before they are written.
#include "scenario.cuh"

template <class T>
struct Unwritten {
  explicit Unwritten(size_t count) { cudaMalloc(&data, count * sizeof(T)); }
  Unwritten(const Unwritten&) = delete;
  ~Unwritten() { cudaFree(data); }
  T* data = nullptr;
};

__global__ void fill(int* out, unsigned n) {
  if (threadIdx.x < n) out[threadIdx.x] = 4;
}

__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // <- last_byte uninitialized-read <- through_copy uninitialized-read
}
SCENARIO(last_byte) {
  const Unwritten<int> in(64);
  const Counting<int> out(64);
  cudaMemset(in.data, 0, 64 * sizeof(int) - (faulty ? 1 : 0));
  twice<<<1, 64>>>(in.data, out.data);
  return out[63] == 0;
}

SCENARIO(through_copy) {
  const Unwritten<int> first(100), second(100);
  const Counting<int> out(64);
  fill<<<1, 64>>>(first.data, faulty ? 60 : 64);
  cudaMemcpy(second.data, first.data, 100 * sizeof(int), cudaMemcpyDeviceToDevice);
  twice<<<1, 64>>>(second.data, out.data);
  return out[63] == 8;
}

__global__ void count_positive(const int* in, int* total) {
  if (in[threadIdx.x] > 0) atomicAdd(total, 1);  // <- decides_branch uninitialized-read
}
SCENARIO(decides_branch) {
  const Unwritten<int> in(64);
  const Counting<int> total(1);
  fill<<<1, 64>>>(in.data, faulty ? 32 : 64);
  count_positive<<<1, 64>>>(in.data, total.data);
  return total[0] == 64;
}

__global__ void keep_some(const int* in, int* out, unsigned n) {
  const int value = in[threadIdx.x];  // <- loaded_and_dropped uninitialized-read
  const int next = __shfl_down_sync(~0U, value, 1);
  out[threadIdx.x] = threadIdx.x + 1 < n ? next * 3 : 0;
}
SCENARIO(loaded_and_dropped) {
  const Unwritten<int> in(32);
  const Counting<int> out(32);
  fill<<<1, 32>>>(in.data, 20);
  keep_some<<<1, 32>>>(in.data, out.data, faulty ? 21 : 20);
  return out[0] == 12;
}

struct alignas(16) Padded {
  char flag;
  double value;
};
__global__ void set_members(Padded* out) {
  out[threadIdx.x].flag = 1;
  out[threadIdx.x].value = 2;
}
__global__ void copy_structs(const Padded* in, Padded* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void add_members(const Padded* in, int* out) {
  const Padded own = in[threadIdx.x];
  out[threadIdx.x] = own.flag + static_cast<int>(own.value);
}
SCENARIO(padding) {
  const Unwritten<Padded> first(32), second(32);
  const Counting<int> out(32);
  set_members<<<1, 32>>>(first.data);
  copy_structs<<<1, 32>>>(first.data, second.data);
  add_members<<<1, 32>>>(second.data, out.data);
  return out[31] == 3;
}

__global__ void tally(const int* in, int* out, bool clears) {
  __shared__ int bins[8];
  if (clears && threadIdx.x < 8) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[threadIdx.x] % 8], 1);  // <- shared_counters uninitialized-read
  __syncthreads();
  if (threadIdx.x < 8) out[threadIdx.x] = bins[threadIdx.x];
}
SCENARIO(shared_counters) {
  const Counting<int> in(64), out(8);
  tally<<<1, 64>>>(in.data, out.data, !faulty);
  return out[7] == 8;
}

__global__ void sum_tile(const int* in, int* out, unsigned n, unsigned summed) {
  __shared__ int tile[64];
  const unsigned i = blockIdx.x * 64 + threadIdx.x;
  if (i < n) tile[threadIdx.x] = in[i];
  __syncthreads();
  if (threadIdx.x != 0) return;
  int sum = 0;
#pragma unroll 1
  for (unsigned k = 0; k < 64 && i + k < summed; k++) sum += tile[k];  // <- last_tile uninitialized-read
  out[blockIdx.x] = sum;
}
SCENARIO(last_tile) {
  const Counting<int> in(130), out(3);
  sum_tile<<<3, 64>>>(in.data, out.data, 130, faulty ? 192 : 130);
  return out[2] == 257;
}

__global__ void through_tile(const int* in, int* out, unsigned used) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];  // <- staged uninitialized-read
  __syncthreads();
  out[threadIdx.x] = tile[(threadIdx.x + 1) % used] + 1;
}
SCENARIO(staged) {
  const Unwritten<int> in(64);
  const Counting<int> out(64);
  fill<<<1, 64>>>(in.data, 32);
  through_tile<<<1, 64>>>(in.data, out.data, faulty ? 64 : 32);
  return out[0] == 5;
}

__global__ void pick(int* values, int filled) {
  int own[40];
  for (int k = 0; k < filled; k++) own[k] = k * k;
  values[threadIdx.x] = own[values[threadIdx.x]] + 1;  // <- local_array uninitialized-read
}
SCENARIO(local_array) {
  const Counting<int> values(32);
  pick<<<1, 32>>>(values.data, faulty ? 30 : 32);
  return values[31] == 962;
}

__global__ void last_match(const int* in, int* out, int n) {
  int found;
#pragma unroll 1
  for (int k = 0; k < n; k++)
    if (in[k] == static_cast<int>(threadIdx.x)) found = atomicAdd(out + 32, 1);
  out[threadIdx.x] = found;  // <- variable uninitialized-value
}
SCENARIO(variable) {
  const Counting<int> in(32), out(33);
  last_match<<<1, 32>>>(in.data, out.data, faulty ? 20 : 32);
  return out[32] == 64;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
