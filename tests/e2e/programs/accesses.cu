// Every way in which a kernel comes by an address.
#include <cuda_pipeline.h>

#include <cstdint>

#include "scenario.cuh"

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void store_at(int* values, long long index) { values[index] = 7; }  // <- into_neighbour out-of-bounds

SCENARIO(into_neighbour) {
  const Counting<int> first(128), second(128);
  store_at<<<1, 1>>>(first.data, faulty ? second.data + 5 - first.data : 5);
  return first[5] == 7 && second[5] == 5;
}

__global__ void difference(const float* in, float* out, int from) {
  const int i = thread_index();
  if (i >= from) out[i] = in[i] - in[i - 1];  // <- before_large_array out-of-bounds
}

SCENARIO(before_large_array) {
  const Counting<float> out(1 << 19), in(1 << 19);
  difference<<<2, 64>>>(in.data, out.data, faulty ? 0 : 1);
  return out[100] == 1;
}

__global__ void sum_range(const int* begin, const int* end, int* total) {
  int sum = 0;
  while (end != begin) sum += *--end;  // <- end_pointer out-of-bounds
  *total = sum;
}

SCENARIO(end_pointer) {
  const Counting<int> values(128), total(128);
  sum_range<<<1, 1>>>(values.data - faulty, values.data + 128, total.data);
  return total[0] == 127 * 64;
}

__global__ void count_from_one(int* values, int n) {
  for (int i = 1; i <= n; i++) values[i] = -i;  // <- one_based out-of-bounds
}

SCENARIO(one_based) {
  const Counting<int> before(128), values(128);
  count_from_one<<<1, 1>>>(values.data - 1, 128 + faulty);
  return values[0] == -1 && values[127] == -128 && before[127] == 127;
}

__global__ void add_through_distance(char* first, const char* second, int n) {
  const ptrdiff_t distance = second - first;
  for (char* at = first; at < first + 64; at++) *at += at[distance + n - 64];  // <- pointer_distance out-of-bounds
}

SCENARIO(pointer_distance) {
  const Counting<char> first(64), second(64);
  add_through_distance<<<1, 1>>>(first.data, second.data, 64 + faulty);
  return first[30] == 60;
}

__global__ void byte_offset(const char* bytes, size_t offset, size_t step, int* out) {
  out[threadIdx.x] =
      *reinterpret_cast<const int*>(bytes + offset + threadIdx.x * step);  // <- odd_pitch misaligned-access
}

SCENARIO(odd_pitch) {
  const Counting<int> in(256), out(32);
  byte_offset<<<1, 32>>>(reinterpret_cast<char*>(in.data), 8, faulty ? 6 : 8, out.data);
  return out[3] == 8;
}

__global__ void ping_pong(int* from, int* to, int rounds) {
  for (int round = 0; round < rounds; round++) {
    to[threadIdx.x] = from[0] + 1;  // <- swapped_pointers out-of-bounds
    __syncthreads();
    int* const was = from;
    from = to;
    to = was;
  }
}

SCENARIO(swapped_pointers) {
  const Counting<int> first(faulty ? 16 : 32), second(32);
  ping_pong<<<1, 32>>>(first.data, second.data, 5);
  return second[9] == 5;
}

struct View {
  int width;
  float* cells;
  __device__ float& at(int x, int y) const { return cells[y * width + x]; }
};

__global__ void clear(View view, int last_row) {
  view.at(threadIdx.x, last_row) = -1;  // <- struct_by_value out-of-bounds
}

SCENARIO(struct_by_value) {
  const Counting<float> cells(32 * 4), next(32 * 8);
  clear<<<1, 32>>>({32, cells.data}, faulty ? (next.data - cells.data) / 32 : 3);
  return cells[127] == -1 && next[0] == 0;
}

__global__ void sum_rows(const int* const* rows, int length, int* sums) {
  int sum = 0;
  for (int k = 0; k < length; k++) sum += rows[threadIdx.x][k];  // <- table_of_rows out-of-bounds
  sums[threadIdx.x] = sum;
}

SCENARIO(table_of_rows) {
  const Counting<int> first(50), second(faulty ? 49 : 50), sums(2);
  const Counting<uint64_t> table(2);
  const int* rows[] = {first.data, second.data};
  cudaMemcpy(table.data, rows, sizeof rows, cudaMemcpyHostToDevice);
  sum_rows<<<1, 2>>>(reinterpret_cast<int**>(table.data), 50, sums.data);
  return sums[0] == 1225 && sums[1] == 1225;
}

__global__ void first_of_row(int* const* rows, int row, int* out) {
  *out = rows[row][0];  // <- echo_of_lost_pointer out-of-bounds
}

SCENARIO(echo_of_lost_pointer) {
  const Counting<int> row(4), out(1);
  const Counting<uint64_t> table(1);
  const int* second = row.data + 1;
  cudaMemcpy(table.data, &second, sizeof second, cudaMemcpyHostToDevice);
  first_of_row<<<1, 1>>>(reinterpret_cast<int**>(table.data), faulty, out.data);
  return out[0] == 1;
}

__global__ void read_stored(int* const* slot, int* out) {
  *out = (*slot)[2];  // <- stored_pointer_freed use-after-free
}

SCENARIO(stored_pointer_freed) {
  const Counting<uint64_t> slot(1);
  const Counting<int> out(1);
  auto* values = new Counting<int>(8);
  cudaMemcpy(slot.data, &values->data, sizeof(int*), cudaMemcpyHostToDevice);
  if (faulty) delete values;
  const Counting<int> same_size(8);
  read_stored<<<1, 1>>>(reinterpret_cast<int**>(slot.data), out.data);
  if (!faulty) delete values;
  return out[0] == 2;
}

__global__ void optional_output(int* out, int* extra, bool use_extra) {
  *out = 3;
  if (use_extra) extra[threadIdx.x] = 4;  // <- null_argument invalid-pointer
}

SCENARIO(null_argument) {
  const Counting<int> out(1);
  optional_output<<<1, 4>>>(out.data, nullptr, faulty);
  return out[0] == 3;
}

__global__ void two_tiles(int* out, int shift) {
  __shared__ int first[32], second[32];
  second[threadIdx.x] = 2;
  first[threadIdx.x + shift] = 1;  // <- shared_neighbour out-of-bounds
  __syncthreads();
  out[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}

SCENARIO(shared_neighbour) {
  const Counting<int> out(32);
  two_tiles<<<1, 32>>>(out.data, faulty);
  return out[0] == 3 && out[31] == 3;
}

__global__ void carve(int* out) {
  extern __shared__ int room[];
  __shared__ int fixed;
  auto* const halves = reinterpret_cast<short*>(room + 32);
  fixed = 1;
  room[threadIdx.x] = 10;
  halves[threadIdx.x] = 5;  // <- dynamic_shared out-of-bounds
  __syncthreads();
  out[threadIdx.x] = room[0] + halves[0] + fixed;
}

SCENARIO(dynamic_shared) {
  const Counting<int> out(32);
  carve<<<1, 32, 32 * 6 - (faulty ? 2 : 0)>>>(out.data);
  return out[4] == 16;
}

__global__ void large_shared(int* out, int last) {
  extern __shared__ int room[];
  room[last] = 8;  // <- opted_in_shared out-of-bounds
  __syncthreads();
  *out = room[15999];
}

SCENARIO(opted_in_shared) {
  const Counting<int> out(1);
  cudaFuncSetAttribute(large_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 64000);
  large_shared<<<1, 1, 64000>>>(out.data, 15999 + faulty);
  return out[0] == 8;
}

__device__ __noinline__ void fill(int* to, int count) {
  for (int i = 0; i < count; i++)
    to[i] = i;  // <- callee_local out-of-bounds <- callee_shared out-of-bounds <- callee_global out-of-bounds
}

__global__ void fill_everywhere(int* out, int local_count, int shared_count, int global_count) {
  int own[8];
  __shared__ int common[8], other[8];
  other[local_count % 8] = 100;
  fill(own, local_count);
  fill(common, shared_count);
  fill(out, global_count);
  out[0] = own[7] + common[7] + other[global_count / 8 - 1];
}

bool fill_with(int local_count, int shared_count, int global_count) {
  const Counting<int> out(8);
  fill_everywhere<<<1, 1>>>(out.data, local_count, shared_count, global_count);
  return out[0] == 114;
}
SCENARIO(callee_local) { return fill_with(8 + 8 * faulty, 8, 8); }
SCENARIO(callee_shared) { return fill_with(8, 8 + faulty, 8); }
SCENARIO(callee_global) { return fill_with(8, 8, 8 + faulty); }

__device__ __noinline__ int depth_of(const int* next, int at) {
  const int following = next[at];  // <- recursion out-of-bounds
  return following <= 0 ? 1 : max(depth_of(next, following - 1) % 1000, at) + 1;
}

__global__ void measure_depth(const int* next, int start, int* out) { *out = depth_of(next, start); }

SCENARIO(recursion) {
  const Counting<int> next(24), out(1);
  measure_depth<<<1, 1>>>(next.data, 23 + faulty, out.data);
  return out[0] == 24;
}

__constant__ int weights[4], more_weights[4] = {9, 9, 9, 9};

__global__ void weigh(int* out, int shift) {
  out[threadIdx.x] = weights[threadIdx.x + shift] + more_weights[threadIdx.x];  // <- constant_memory out-of-bounds
}

SCENARIO(constant_memory) {
  const Counting<int> out(4);
  bool right = true;
  for (const int weight : {1, 2}) {
    const int values[] = {weight, weight, weight, weight};
    cudaMemcpyToSymbol(weights, values, sizeof values);
    weigh<<<1, 4>>>(out.data, faulty);
    right &= out[3] == weight + 9;
  }
  return right;
}

__device__ int tallies[8] = {100};
__managed__ int total_seen;

__global__ void tally(int buckets) {
  atomicAdd(&tallies[threadIdx.x % buckets], 1);  // <- module_variable out-of-bounds
  atomicAdd(&total_seen, 1);
}
__global__ void double_first_tally() { tallies[0] *= 2; }

SCENARIO(module_variable) {
  int first = 0;
  total_seen = 1000;
  tally<<<1, 64>>>(8 + faulty);
  double_first_tally<<<1, 1>>>();
  cudaMemcpyFromSymbol(&first, tallies, sizeof first);
  return first == 216 && total_seen == 1064;
}

__device__ int next_ticket() {
  static int tickets;
  return ++tickets;
}
__device__ const char* greeting = "hello";
__global__ void take_ticket() { next_ticket(); }
__global__ void show_ticket(int* out, int letter) {
  *out = next_ticket() + greeting[letter];  // <- hidden_variables out-of-bounds
}

SCENARIO(hidden_variables) {
  const Counting<int> out(1);
  take_ticket<<<1, 1>>>();
  show_ticket<<<1, 1>>>(out.data, faulty ? 1 << 24 : 1);
  return out[0] == 2 + 'e';
}

__global__ void copy_quads(const float4* in, float4* out) {
  out[threadIdx.x] = in[threadIdx.x];  // <- vector_tail out-of-bounds
}

SCENARIO(vector_tail) {
  const Counting<float> in(faulty ? 30 : 32), out(32);
  copy_quads<<<1, 8>>>(reinterpret_cast<float4*>(in.data), reinterpret_cast<float4*>(out.data));
  return out[31] == 31;
}

__global__ void set_byte(unsigned char* bytes, int index) {
  const auto address = reinterpret_cast<uintptr_t>(bytes + index);
  auto* const word = reinterpret_cast<unsigned*>(address & ~uintptr_t{3});
  atomicOr(word, 0x80U << address % 4 * 8);  // <- byte_atomic out-of-bounds
}

SCENARIO(byte_atomic) {
  const Counting<unsigned char> bytes(6);
  set_byte<<<1, 1>>>(bytes.data, faulty ? 8 : 5);
  return bytes[5] == 0x85;
}

__global__ void multiply(const float* a, const float* b, float* c, int n, int depth) {
  const int x = threadIdx.x, y = blockIdx.x;
  float sum = 0;
  for (int k = 0; k < depth; k++) sum += a[k % 2] * b[k * n + x];  // <- last_trip out-of-bounds
  c[y * n + x] = sum;
}

SCENARIO(last_trip) {
  const Counting<float> a(2), b(16 * 16 - faulty), c(16 * 16);
  multiply<<<16, 16>>>(a.data, b.data, c.data, 16, 16);
  return c[17] == 64 * 16 + 8;
}

__global__ void stage(const int* in, int* out, int count) {
  __shared__ alignas(16) int staged[128];
  const int first = 4 * threadIdx.x;
  const int zeros = first + 4 > count ? 8 : 0;
  __pipeline_memcpy_async(&staged[first], &in[first], 16, zeros);  // <- asynchronous_copy out-of-bounds
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = staged[first + 1];
}

SCENARIO(asynchronous_copy) {
  const Counting<int> in(126), out(32);
  stage<<<1, 32>>>(in.data, out.data, faulty ? 128 : 126);
  return out[31] == 125;
}

__global__ void make_block(int** slot, int count) {
  int* const block = static_cast<int*>(malloc(8 * sizeof(int)));
  for (int i = 0; i < count; i++) block[i] = i;  // <- device_heap out-of-bounds
  *slot = block;
}
__global__ void use_block(int** slot, int* out) {
  *out = (*slot)[7];
  free(*slot);
}

SCENARIO(device_heap) {
  const Counting<uint64_t> slot(1);
  const Counting<int> out(1);
  make_block<<<1, 1>>>(reinterpret_cast<int**>(slot.data), 8 + faulty);
  use_block<<<1, 1>>>(reinterpret_cast<int**>(slot.data), out.data);
  return out[0] == 7;
}

__global__ void find_value(const volatile int* values, int wanted, long long* where) {
  long long at = 0;
  while (values[at] != wanted) at++;  // <- endless_search out-of-bounds
  *where = at;
}

SCENARIO(endless_search) {
  const Counting<int> values(100);
  const Counting<long long> where(1);
  find_value<<<1, 1>>>(values.data, faulty ? -1 : 42, where.data);
  return where[0] == 42;
}

struct Large {
  int* out;
  int filler[1014];
};

__global__ void take_large(Large large, int index) {
  large.out[index] = large.filler[1013];  // <- full_parameters out-of-bounds
}

SCENARIO(full_parameters) {
  const Counting<int> out(4);
  Large large = {out.data};
  large.filler[1013] = 77;
  take_large<<<1, 1>>>(large, 3 + faulty);
  return out[3] == 77;
}

__global__ void two_faults(int* first, int* second, int index) {
  first[index] = 5;  // <- every_fault_in_one_run out-of-bounds
  __syncthreads();
  second[index] = 6;  // <- every_fault_in_one_run out-of-bounds
  second[0] = 9;
}

SCENARIO(every_fault_in_one_run) {
  const Counting<int> first(4), second(4);
  two_faults<<<1, 1>>>(first.data, second.data, faulty ? 1 << 30 : 1);
  if (cudaDeviceSynchronize() != cudaSuccess || second[0] != 9) abort();
  return first[1] == 5;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
