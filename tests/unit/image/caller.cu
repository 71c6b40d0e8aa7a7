extern __device__ int triple(int);
extern "C" __global__ void caller(int* values) { values[0] = triple(values[1]); }
