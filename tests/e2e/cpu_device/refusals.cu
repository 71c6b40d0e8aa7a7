// Does something that the CPU device lacks, as its argument says. With none, it only carries such code.
#include <string>

#include "expect.cuh"

__global__ void multiply(bool really) {
  if (really) asm volatile("wgmma.fence.sync.aligned;");  // <- instruction
}

int main(int count, char** arguments) {
  const std::string what = count > 1 ? arguments[1] : "";
  multiply<<<1, 128>>>(what == "instruction");
  if (what == "call") cudaDestroyExternalMemory(nullptr);  // <- call
  return verdict();
}
