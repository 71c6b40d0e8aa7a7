__device__ __forceinline__ int third(const int* values) { return values[3]; }

extern "C" __global__ void scale(int* values) {
  const int factor = third(values);
  values[threadIdx.x + 8] *= factor;
}

extern "C" __global__ void clear(int* values) {
  values[threadIdx.x] = 0;  // a test expects this on line 9
}
