__device__ int table[16];

__device__ void put(int* values, int index) {
  values[index] = table[index % 16] + 1;  // the access
}
