// A program with a CUDA runtime of three functions linked in. Given an argument, it makes the marked mistakes.
#include <stddef.h>
#include <stdio.h>

int cuInit(unsigned flags);
int cuMemAlloc_v2(void** memory, size_t size);
int cuMemcpyHtoD_v2(void* to, const void* from, size_t size);

static int calls;

__attribute__((noipa)) void __cudaRegisterFatBinary(void) { calls++; }
__attribute__((noipa)) int cudaMalloc(void** memory, size_t size) { return cuInit(0) + cuMemAlloc_v2(memory, size); }
__attribute__((noipa)) int cudaFree(void* memory) { return calls++, memory == &calls; }

int main(int count, char** words) {
  const size_t excess = count > 1;
  static char values[101];
  void* memory = NULL;
  __cudaRegisterFatBinary();
  cudaMalloc(&memory, 100);
  for (int round = 0; round < 3; round++) {
    cuMemcpyHtoD_v2(memory, values, 100 + excess);  // <- invalid-copy
    cuMemcpyHtoD_v2(memory, values, 100 + excess);  // <- invalid-copy
  }
  cudaFree(excess ? &calls : NULL);  // <- invalid-free
  printf("%s made %d calls\n", words[0], calls);
  return 0;
}
