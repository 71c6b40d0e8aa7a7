// Copies and sets that do not fit their memory, on either side.
#include <cuda.h>
#include <sys/mman.h>

#include <cstdlib>

#include "scenario.cuh"

constexpr auto up = cudaMemcpyHostToDevice, down = cudaMemcpyDeviceToHost;
using Host = std::vector<int>;

SCENARIO(direction) {
  const Counting<int> values(8);
  const Host host(8, 5);
  if (cudaMemcpy(values.data, host.data(), 32, faulty ? down : up) != cudaSuccess)  // <- direction invalid-copy
    return false;
  return values[7] == 5;
}

SCENARIO(label_that_cuda_overlooks) {
  const Counting<int> values(8);
  return cudaMemcpy(values.data, values.data + 4, 16, up) == cudaSuccess && values[0] == 4;
}

SCENARIO(ampersand) {
  Counting<int> values(8);
  const int host[2] = {7, 7};
  cudaMemcpy(faulty ? static_cast<void*>(&values.data) : values.data, host, 8, up);  // <- ampersand invalid-copy
  return values[1] == 7;
}

SCENARIO(set_on_host) {
  const Counting<int> values(8);
  Host host(8);
  cudaMemset(faulty ? host.data() : values.data, 0, 32);  // <- set_on_host invalid-copy
  return values[7] == 0;
}

SCENARIO(null_buffer) {
  const Counting<int> values(8);
  Host host(faulty ? 0 : 8);
  return cudaMemcpy(host.data(), values.data, 32, down) == cudaSuccess;  // <- null_buffer invalid-copy
}

SCENARIO(malloc_small) {
  const Counting<int> values(10);
  int* host = static_cast<int*>(malloc(faulty ? 10 : 40));
  const bool right = cudaMemcpy(host, values.data, 40, down) == cudaSuccess;  // <- malloc_small invalid-copy
  free(host);
  return right;
}

SCENARIO(inside_vector) {
  const Counting<int> values(100000);
  const Host host(100000, 3);
  cudaMemcpyAsync(values.data, host.data() + 50000 + faulty, 200000, up);  // <- inside_vector invalid-copy
  return values[0] == 3;
}

SCENARIO(grown_buffer) {
  const Counting<int> values(5000);
  int* host = static_cast<int*>(calloc(4, sizeof(int)));
  host = static_cast<int*>(realloc(host, 20000 - faulty));
  const bool right = cudaMemcpy(host, values.data, 20000, down) == cudaSuccess;  // <- grown_buffer invalid-copy
  free(host);
  return right;
}

SCENARIO(vector_moved) {
  const Counting<int> values(8);
  Host host(8, 1);
  const int* before = host.data();
  host.resize(1000);
  cudaMemcpy(values.data, faulty ? before : host.data(), 32, up);  // <- vector_moved invalid-copy
  return values[7] == 1;
}

SCENARIO(addresses_used_again) {
  const Counting<char> values(1 << 20);
  bool right = true;
  for (size_t round = 0; round < 6000; round++) {
    std::vector<char> host(round % 50 == 0 ? 1 << 20 : 1 + round % 700);
    right &= round % 7 != 0 || cudaMemcpy(host.data(), values.data, host.size(), down) == cudaSuccess;
  }
  return right;
}

int static_table[16];

SCENARIO(static_small) {
  const Counting<int> values(32);
  cudaMemcpy(static_table, values.data, faulty ? 68 : 64, down);  // <- static_small invalid-copy
  return static_table[15] == 15;
}

SCENARIO(local_small) {
  const Counting<int> values(32);
  int local[16] = {};
  cudaMemcpy(values.data, local, faulty ? 68 : 64, up);  // <- local_small invalid-copy
  return values[15] == 0;
}

SCENARIO(frame_smashed) {
  const Counting<int> values(400);
  int local[4] = {};
  cudaMemcpy(local, values.data, faulty ? 1600 : 16, down);  // <- frame_smashed invalid-copy
  return local[3] == 3;
}

[[gnu::noinline]] void fill_and_return(int** out) {
  int local[64] = {};
  *out = local;
}

SCENARIO(returned_local) {
  const Counting<int> values(4);
  int own[4] = {}, *source = own;
  if (faulty) fill_and_return(&source);
  cudaMemcpy(values.data, source, 16, up);  // <- returned_local invalid-copy
  return values[3] == 0;
}

SCENARIO(mapping_small) {
  const Counting<int> values(2048);
  void* pages = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (faulty) munmap(static_cast<char*>(pages) + 4096, 4096);
  return cudaMemcpy(pages, values.data, 8192, down) == cudaSuccess;  // <- mapping_small invalid-copy
}

struct Pitched {
  Pitched() { cudaMallocPitch(&data, &pitch, 40, 6); }
  ~Pitched() { cudaFree(data); }
  void* data = nullptr;
  size_t pitch = 0;
};

SCENARIO(pitch_in_elements) {
  const Pitched image;
  const Host host(60);
  const size_t pitch = faulty ? 10 : 40;
  return !cudaMemcpy2D(image.data, image.pitch, host.data(), pitch, 40, 6, up);  // <- pitch_in_elements invalid-copy
}

SCENARIO(one_pitch) {
  const Pitched image;
  Host host(60);
  cudaMemset2D(image.data, image.pitch, 0, 40, 6);
  const size_t pitch = faulty ? image.pitch : 40;
  return !cudaMemcpy2D(host.data(), pitch, image.data, image.pitch, 40, 6, down);  // <- one_pitch invalid-copy
}

struct Volume {
  Volume() {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaMalloc3DArray(&copy.dstArray, &format, copy.extent);
  }
  ~Volume() { cudaFreeArray(copy.dstArray); }
  Host host = Host(4 * 8 * 4 * 2);
  cudaMemcpy3DParms copy = {.srcPtr = {host.data(), 32, 8, 4}, .extent = {8, 4, 2}, .kind = up};
};

SCENARIO(extent_in_bytes) {
  Volume volume;
  if (faulty) volume.copy.extent.width *= sizeof(int);
  return cudaMemcpy3D(&volume.copy) == cudaSuccess;  // <- extent_in_bytes invalid-copy
}

SCENARIO(slice_too_low) {
  Volume volume;
  if (faulty) volume.copy.srcPtr.ysize = 2;
  return cudaMemcpy3D(&volume.copy) == cudaSuccess;  // <- slice_too_low invalid-copy
}

SCENARIO(below_array) {
  const Host host(64);
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaMallocArray(&array, &format, 8, 8);
  const auto status = cudaMemcpy2DToArray(array, 0, faulty, host.data(), 32, 32, 8, up);  // <- below_array invalid-copy
  return cudaFreeArray(array) == cudaSuccess && status == cudaSuccess;
}

__constant__ int weights[4];
__device__ int total;

SCENARIO(symbol_small) {
  const Host host(8);
  return !cudaMemcpyToSymbol(weights, host.data(), faulty ? 32 : 16);  // <- symbol_small invalid-copy
}

SCENARIO(symbol_by_name) {
  const int value = 1;
  const void* symbol = faulty ? static_cast<const void*>("total") : &total;
  return !cudaMemcpyToSymbol(symbol, &value, sizeof value);  // <- symbol_by_name invalid-copy
}

SCENARIO(symbol_direction) {
  int value = 1;
  return !cudaMemcpyFromSymbol(&value, total, 4, 0, faulty ? up : down);  // <- symbol_direction invalid-copy
}

SCENARIO(symbol_as_pointer) {
  const int value = 1;
  void* address = &total;
  if (!faulty) cudaGetSymbolAddress(&address, total);
  return !cudaMemcpy(address, &value, sizeof value, up);  // <- symbol_as_pointer invalid-copy
}

__global__ void store(int* value) { *value = 1; }  // <- symbol_as_argument host-pointer-on-device

SCENARIO(symbol_as_argument) {
  void* address = &total;
  if (!faulty) cudaGetSymbolAddress(&address, total);
  store<<<1, 1>>>(static_cast<int*>(address));
  return cudaDeviceSynchronize() == cudaSuccess;
}

__global__ void add_one(int* values) { values[threadIdx.x]++; }

SCENARIO(swapped) {
  Host host(8);
  int* values = nullptr;
  cudaMalloc(&values, 32);
  cudaMemcpy(faulty ? host.data() : values, faulty ? values : host.data(), 32, up);  // <- swapped invalid-copy
  add_one<<<1, 8>>>(values);
  return cudaFree(values) == cudaSuccess;
}

SCENARIO(driver_call) {
  const Counting<int> values(8);
  Host host(8 - faulty);
  return !cuMemcpyDtoH(host.data(), reinterpret_cast<CUdeviceptr>(values.data), 32);  // <- driver_call invalid-copy
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
