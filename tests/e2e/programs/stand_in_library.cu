// Built as libnvjpeg.so, to fail in the ways that NVIDIA's libraries do. Like them, it answers only 0 or 6.
#include <cuda.h>

constexpr int failed = 6;

__global__ void encode(int* pixels) { pixels[threadIdx.x] += 1; }

extern "C" int nvjpegEncodeImage(int* pixels) {
  encode<<<1, 32>>>(pixels);
  return cudaGetLastError() || cudaDeviceSynchronize() ? failed : 0;
}

// Makes do with less memory if it may.
extern "C" int nvjpegDecode(int* pixels, bool must_have_it) {
  void* workspace = nullptr;
  if (cudaMalloc(&workspace, size_t{1} << 40) != cudaSuccess && must_have_it) return failed;
  cudaGetLastError();
  return nvjpegEncodeImage(pixels);
}

// Tries code for a newer GPU first.
extern "C" int nvjpegDecodeBatched(int* pixels) {
  CUmodule module;
  if (cuModuleLoadData(&module, ".version 9.0\n.target sm_121\n.address_size 64\n") == CUDA_SUCCESS) return failed;
  return nvjpegEncodeImage(pixels);
}
