// Kernels that launch kernels, and the device runtime's other functions.
#include "expect.cuh"

__managed__ int trail, errors[2], links, flag, sums[4];

__global__ void append(char digit) { trail = 10 * trail + digit; }

__global__ void append_through_child(char digit) { append<<<1, 1>>>(digit); }

__global__ void in_order() {
  cudaStream_t streams[2];
  cudaEvent_t event;
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(4);
  append_through_child<<<1, 1, 0, streams[0]>>>(1);
  append<<<1, 1, 0, streams[0]>>>(2);
  cudaEventRecord(event, streams[0]);
  cudaStreamWaitEvent(streams[1], event, 0);
  append<<<1, 1, 0, streams[1]>>>(3);
  cudaEventDestroy(event);
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}

__global__ void too_large() {
  append<<<1, 2048>>>(5);
  for (int& error : errors) error = cudaGetLastError();
}

__global__ void chain(int left) {
  ++links;
  if (left > 1) chain<<<1, 1, 0, cudaStreamTailLaunch>>>(left - 1);
}

__global__ void raise_flag() { atomicExch(&flag, 1); }

__global__ void wait_for_child() {
  raise_flag<<<1, 1, 0, cudaStreamFireAndForget>>>();
  while (atomicAdd(&flag, 0) == 0) continue;
}

__global__ void add_and_free(int* value, int* sum) {
  *sum += *value;
  cudaFree(value);
}

__global__ void allocate() {
  int* value = nullptr;
  cudaMalloc(&value, sizeof(int));
  *value = 10 + threadIdx.x;
  add_and_free<<<1, 1>>>(value, &sums[threadIdx.x]);
}

// As Numba calls it.
__global__ void meet(int* arrived, int* seen) {
  for (int round = 0; round < 3; ++round) {
    atomicAdd(arrived, 1);
    cudaCGSynchronize(cudaCGGetIntrinsicHandle(cudaCGScopeGrid), 0);
    atomicAdd(seen, atomicAdd(arrived, 0));
    cudaCGSynchronize(cudaCGGetIntrinsicHandle(cudaCGScopeGrid), 0);
  }
}

int main() {
  in_order<<<1, 1>>>();
  too_large<<<1, 1>>>();
  chain<<<1, 1>>>(1000);
  wait_for_child<<<1, 1>>>();
  allocate<<<1, 2>>>();
  int *arrived = &sums[2], *seen = &sums[3];
  void* arguments[] = {&arrived, &seen};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(meet), 5, 40, arguments);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  EXPECT(trail == 1234);
  EXPECT(errors[0] == cudaErrorInvalidConfiguration && errors[1] == cudaSuccess);
  EXPECT(links == 1000);
  EXPECT(sums[0] == 10 && sums[1] == 11);
  EXPECT(*seen == 200 * (200 + 400 + 600));
  return verdict();
}
