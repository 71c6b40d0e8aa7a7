// Streams, graphs, symbols, and the kinds of memory.
#include <cuda.h>

#include <vector>

#include "expect.cuh"

__constant__ int factor = 3;
__device__ int table[3] = {4, 5, 6};
__device__ int* second = table + 1;
__managed__ int total = 1;

__global__ void add(int* to, int amount) { *to += amount; }
__global__ void use_symbols() { total += factor * *second; }
__global__ void wait_for_host(volatile int* flag) {
  while (*flag == 0) continue;
}
__global__ void count_down(cudaGraphConditionalHandle condition, int* left) {
  cudaGraphSetConditional(condition, --*left);
}

void symbols() {
  const int seven = 7;
  cudaMemcpyToSymbol(table, &seven, sizeof seven, sizeof(int));
  use_symbols<<<1, 1>>>();
  cudaDeviceSynchronize();
  EXPECT(total == 22);
}

void streams(cudaStream_t stream) {
  int* flag = nullptr;
  cudaMallocHost(&flag, sizeof(int));
  *flag = 0;
  wait_for_host<<<1, 1, 0, stream>>>(flag);
  bool called = false;
  cudaLaunchHostFunc(stream, [](void* data) { *static_cast<bool*>(data) = true; }, &called);
  EXPECT(cudaStreamQuery(stream) == cudaErrorNotReady);
  *static_cast<volatile int*>(flag) = 1;
  cudaStreamSynchronize(stream);
  EXPECT(called);
  cudaFreeHost(flag);
}

void graphs(cudaStream_t stream) {
  Managed<int> sum;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  add<<<1, 1, 0, stream>>>(sum, 2);
  cudaStreamEndCapture(stream, &graph);
  EXPECT(sum.at(0) == 0);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);

  cudaGraphNode_t node;
  size_t count = 1;
  cudaKernelNodeParams kernel;
  cudaGraphGetNodes(graph, &node, &count);
  cudaGraphKernelNodeGetParams(node, &kernel);
  EXPECT(kernel.func == add && *static_cast<int*>(kernel.kernelParams[1]) == 2);
  int amount = 40;
  void* arguments[] = {&sum.data, &amount};
  kernel.kernelParams = arguments;
  cudaGraphExecKernelNodeSetParams(executable, node, &kernel);
  cudaGraphLaunch(executable, stream);
  EXPECT(sum.at(0) == 42);

  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  cudaGraphNode_t last;
  cudaGraphAddNode(&last, graph, &node, nullptr, 1, &loop);
  cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                cudaStreamCaptureModeGlobal);
  count_down<<<1, 1, 0, stream>>>(loop.conditional.handle, sum);
  cudaStreamEndCapture(stream, nullptr);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  EXPECT(sum.at(0) == 0);
}

int after_adding_one(int* device) {
  int value = 8;
  cudaMemcpy(device, &value, sizeof value, cudaMemcpyDefault);
  add<<<1, 1>>>(device, 1);
  cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault);
  return value;
}

void memory() {
  int* device = nullptr;
  constexpr size_t most_of_the_card = size_t{70} << 30;
  cudaMalloc(&device, most_of_the_card);
  EXPECT(after_adding_one(device + most_of_the_card / sizeof(int) - 1) == 9);
  cudaFree(device);

  cudaMallocAsync(&device, sizeof(int), nullptr);
  EXPECT(after_adding_one(device) == 9);
  cudaFreeAsync(device, nullptr);

  std::vector<int> host(2048);
  cudaHostRegister(host.data(), host.size() * sizeof(int), cudaHostRegisterMapped);
  cudaHostGetDevicePointer(&device, &host[2000], 0);
  EXPECT(after_adding_one(device) == 9 && host[2000] == 9);
  cudaHostUnregister(host.data());
}

void virtual_memory() {
  constexpr size_t page = 2 << 20;
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle physical;
  CUdeviceptr base;
  cuMemCreate(&physical, page, &properties, 0);
  cuMemAddressReserve(&base, 2 * page, 0, 0, 0);
  for (const size_t offset : {size_t{0}, page}) cuMemMap(base + offset, page, 0, physical, 0);
  cuMemSetAccess(base, 2 * page, &access, 1);
  int mirrored = 0;
  after_adding_one(reinterpret_cast<int*>(base));
  cuMemcpyDtoH(&mirrored, base + page, sizeof mirrored);
  EXPECT(mirrored == 9);
  EXPECT((cuMemUnmap(base, 2 * page) | cuMemRelease(physical) | cuMemAddressFree(base, 2 * page)) == 0);
}

int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  symbols();
  streams(stream);
  graphs(stream);
  memory();
  virtual_memory();
  return verdict();
}
