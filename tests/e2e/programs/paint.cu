// paint THREADS [ENDING]. With -DLIBRARY, only the function `paint`.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void paint_pixels(float shade, /* the image, */ float* __restrict__ pixels) {
  pixels[blockIdx.x * blockDim.x + threadIdx.x] = shade;  // the access
}

extern "C" int paint(int threads, const char* given_ending) {
  const std::string ending = given_ending;
  float *pixels = nullptr, last = 0;
  cudaMalloc(&pixels, 100 * sizeof(float));     // the allocation
  paint_pixels<<<2, threads / 2>>>(1, pixels);  // the launch
  if (ending == "killed-while-idle") {
    sleep(1);
    raise(SIGKILL);
  }
  cudaMemcpy(&last, pixels + 99, sizeof last, cudaMemcpyDeviceToHost);
  if (ending == "crash") raise(SIGSEGV);
  if (ending == "_exit") _exit(0);
  if (ending == "fail") exit(7);
  if (ending == "fork" && fork() == 0) exit(0);
  wait(nullptr);
  cudaFree(pixels);
  puts(last == 1 ? "ok" : "wrong result");
  return 0;
}

#ifndef LIBRARY
int main(int argc, char** argv) { return paint(atoi(argv[1]), argc > 2 ? argv[2] : ""); }
#endif
