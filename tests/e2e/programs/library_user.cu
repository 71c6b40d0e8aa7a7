// `library_user WHAT STATUS` calls the stand-in library or waits for a kernel. If that goes well it exits with STATUS.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" int nvjpegEncodeImage(int* pixels);
extern "C" int nvjpegDecode(int* pixels, bool must_have_it);
extern "C" int nvjpegDecodeBatched(int* pixels);

__global__ void prepare(int* pixels) { pixels[threadIdx.x] = 0; }

__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) continue;
}

static volatile int* flag;

static int hang(const std::string& how, int* pixels) {
  cudaMallocHost(const_cast<int**>(&flag), sizeof(int));
  *flag = 0;
  if (how == "slow") {
    signal(SIGALRM, [](int) { *flag = 1; });
    alarm(2);
  }
  if (how == "deaf") signal(SIGINT, SIG_IGN);
  if (how == "poll") prepare<<<1, 32>>>(pixels);
  wait_for<<<1, 1>>>(flag);                                                             // <- launch
  while (how == "poll" && cudaStreamQuery(nullptr) == cudaErrorNotReady) usleep(1000);  // <- poll
  const int status = cudaDeviceSynchronize();                                           // <- wait
  cudaFreeHost(const_cast<int*>(flag));
  return status;
}

int main(int, char** words) {
  const std::string what = words[1];
  int* pixels;
  cudaMalloc(&pixels, 3'000'000);  // <- allocation
  prepare<<<1, 32>>>(pixels);
  cudaDeviceSynchronize();
  int status = 0;
  if (what == "encode") {
    status = nvjpegEncodeImage(pixels);  // <- encode
  } else if (what == "exhaust" || what == "make-do") {
    status = nvjpegDecode(pixels, what == "exhaust");  // <- exhaust
  } else if (what == "probe") {
    status = nvjpegDecodeBatched(pixels);
  } else {
    status = hang(what, pixels);
  }
  cudaFree(pixels);
  puts(status == 0 ? "ok" : "failed");
  return status == 0 ? atoi(words[2]) : 1;
}
