// Makes bad calls, and prints what each one answers. statuses.txt is its output on an H200.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <initializer_list>

#define SHOW(...) printf("%d %s\n", static_cast<int>((__VA_ARGS__)), #__VA_ARGS__)
#define SHOW_LAUNCH(...) (cudaGetLastError(), __VA_ARGS__, printf("%d %s\n", cudaGetLastError(), #__VA_ARGS__))

__device__ int table[4];
__global__ void idle() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void __cluster_dims__(2) paired() {}
__global__ void store(int* to) { *to = 1; }
__global__ void store_shared(int index) {
  __shared__ volatile int cells[32];
  cells[index] = 1;
}
__global__ void trap() { __trap(); }
__global__ void insist(int value) { assert(value != 0); }

void memory() {
  char *device = nullptr, *pinned = nullptr, *other = nullptr;
  static char host[8192];
  SHOW(cudaMalloc(&device, 1000));
  SHOW(cudaMalloc(&other, size_t{1} << 45));
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaMalloc(&other, 0));
  SHOW(cudaMalloc(static_cast<void**>(nullptr), 4));
  SHOW(cudaMallocManaged(&other, 0));
  SHOW(cudaMallocManaged(&other, 16, 0));
  SHOW(cudaMallocHost(&pinned, 64));
  SHOW(cudaFree(pinned));
  SHOW(cudaFree(host));
  SHOW(cudaFree(device + 4));
  SHOW(cudaFreeHost(device));
  SHOW(cudaFreeHost(host));
  SHOW(cudaFreeHost(nullptr));
  SHOW(cudaMemcpy(device, host, 1001, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, device + 1, 1000, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(host, device, 8, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy(device, device + 8, 8, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, nullptr, 8, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, host, 8, static_cast<cudaMemcpyKind>(7)));
  SHOW(cudaMemcpy(device, pinned, 65, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(device, 512, host, 16, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(device, 0, 1001));
  SHOW(cudaMemset(host, 0, 8));
  SHOW(cudaMemcpyToSymbol(table, host, 17));
  SHOW(cudaMemcpyToSymbol(host, host, 4));
  SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostRegister(host, 4096, 0));
  SHOW(cudaHostRegister(host, 4096, 0));
  SHOW(cudaHostRegister(pinned, 64, 0));
  SHOW(cudaHostGetDevicePointer(&other, device, 0));
  SHOW(cudaMemPrefetchAsync(device, 8, {cudaMemLocationTypeDevice, 0}, 0));
  SHOW(cudaFree(device));
  SHOW(cudaFree(device));
  SHOW(cudaMemset(device, 0, 8));
  SHOW(cudaSetDevice(99));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
}

void launches() {
  SHOW_LAUNCH(idle<<<0, 1>>>());
  SHOW_LAUNCH(idle<<<1, 1025>>>());
  SHOW_LAUNCH(idle<<<1, dim3(1, 1, 65)>>>());
  SHOW_LAUNCH(idle<<<1, dim3(64, 32)>>>());
  SHOW_LAUNCH(idle<<<dim3(1, 65536), 1>>>());
  SHOW_LAUNCH(idle<<<1, 1, 49152>>>());
  SHOW_LAUNCH(idle<<<1, 1, 49153>>>());
  SHOW_LAUNCH(bounded<<<1, 65>>>());
  SHOW_LAUNCH(paired<<<3, 1>>>());
  SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 232449));
  SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 232448));
  SHOW_LAUNCH(idle<<<1, 1, 232448>>>());
  SHOW(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(idle), 100000, 32, nullptr));
  SHOW(cudaLaunchKernel(static_cast<const void*>(nullptr), 1, 1, nullptr));
  SHOW(cudaLaunchKernel(reinterpret_cast<void*>(store), 1, 1, nullptr));
}

void streams() {
  cudaStream_t stream, side;
  cudaEvent_t event, untimed;
  cudaGraph_t graph;
  float time = 0;
  int *device = nullptr, host = 0;
  SHOW(cudaStreamCreateWithFlags(&stream, 9));
  SHOW(cudaStreamCreate(&stream) | cudaStreamCreate(&side) | cudaEventCreate(&event) | cudaMalloc(&device, 4));
  SHOW(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess));
  SHOW(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  SHOW(cudaEventQuery(event));
  SHOW(cudaEventElapsedTime(&time, event, event));
  SHOW(cudaEventRecord(untimed) | cudaEventSynchronize(untimed));
  SHOW(cudaEventElapsedTime(&time, untimed, untimed));
  SHOW(cudaEventRecord(nullptr));
  SHOW(cudaStreamDestroy(nullptr));
  SHOW(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamEndCapture(stream, &graph));
  const auto capture = [&] { return cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); };
  SHOW(capture() | cudaMalloc(&device, 4));
  SHOW_LAUNCH(idle<<<1, 1, 0, stream>>>());
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(capture() | cudaStreamSynchronize(stream));
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(capture() | cudaDeviceSynchronize());
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(capture() | cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(capture() | cudaEventRecord(event, stream) | cudaStreamWaitEvent(side, event));
  SHOW_LAUNCH(idle<<<1, 1, 0, side>>>());
  SHOW(cudaStreamEndCapture(side, &graph));
  SHOW(cudaStreamEndCapture(stream, &graph));
}

void textures() {
  cudaArray_t array = nullptr;
  cudaTextureObject_t texture = 0;
  static char host[4096];
  const cudaChannelFormatDesc three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
  const cudaChannelFormatDesc integers = cudaCreateChannelDesc<int>();
  SHOW(cudaMallocArray(&array, &three, 8, 8));
  SHOW(cudaMallocArray(&array, &integers, 1 << 20, 8));
  SHOW(cudaMalloc3DArray(&array, &integers, {8, 0, 8}));
  SHOW(cudaMallocArray(&array, &integers, 8, 8));
  SHOW(cudaMemcpy2DToArray(array, 0, 1, host, 32, 32, 8, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 8, cudaMemcpyDeviceToHost));
  cudaResourceDesc resource{};
  resource.res.array.array = array;
  cudaTextureDesc linear{}, fractions{};
  linear.filterMode = cudaFilterModeLinear;
  fractions.readMode = cudaReadModeNormalizedFloat;
  SHOW(cudaCreateTextureObject(&texture, &resource, &linear, nullptr));
  SHOW(cudaCreateTextureObject(&texture, &resource, &fractions, nullptr));
}

void driver() {
  CUdeviceptr address = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdevice device = 0;
  SHOW(cuMemAlloc(&address, 4));
  SHOW(cuInit(1));
  SHOW(cuInit(0));
  SHOW(cuMemAlloc(&address, 4));
  SHOW(cuDeviceGet(&device, 99));
  SHOW(cuCtxPopCurrent(&context));
  SHOW(cuDevicePrimaryCtxRelease(0));
  SHOW(cuCtxCreate(&context, nullptr, 0, 0));
  SHOW(cuMemAlloc(&address, 0));
  SHOW(cuMemFree(0));
  SHOW(cuMemGetAddressRange(&address, nullptr, 4096));
  SHOW(cuModuleLoad(&module, "absent.ptx"));
  SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry k( { ret; }"));
  SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p) { ret; }"));
  SHOW(cuModuleGetFunction(&function, module, "absent"));
  SHOW(cuModuleGetGlobal(&address, nullptr, module, "absent"));
  SHOW(cuModuleGetFunction(&function, module, "k"));
  SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  void* arguments[] = {&address};
  SHOW(cuLaunchKernel(function, 1, 1, 1, 2000, 1, 1, 0, nullptr, arguments, nullptr));
  SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  SHOW(cuMemAddressReserve(&address, 1000, 0, 0, 0));
}

void after_a_fault() {
  int* device = nullptr;
  store<<<1, 1>>>(nullptr);
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaMalloc(&device, 4));
  SHOW(cudaFree(nullptr));
  SHOW_LAUNCH(idle<<<1, 1>>>());
}

void misaligned() {
  char* device = nullptr;
  cudaMalloc(&device, 64);
  SHOW(store<<<1, 1>>>(reinterpret_cast<int*>(device + 1)), cudaDeviceSynchronize());
}

int main() {
  // A fault lasts as long as its process, so each group has its own.
  for (void (*group)() : {memory, launches, streams, textures, driver, after_a_fault, misaligned,
                          +[] { SHOW(store_shared<<<1, 1>>>(1 << 18), cudaDeviceSynchronize()); },
                          +[] { SHOW(trap<<<1, 1>>>(), cudaDeviceSynchronize()); },
                          +[] { SHOW(insist<<<1, 1>>>(0), cudaDeviceSynchronize()); }}) {
    if (fork() == 0) {
      setvbuf(stdout, nullptr, _IONBF, 0);
      group();
      return 0;
    }
    wait(nullptr);
  }
}
