// Each kind of memory, and the calls that allocate, copy, launch and free.
#include <cuda.h>

#include <thread>

#include "scenario.cuh"

// clang-format off
__global__ void increment(int* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x]++;  // <- managed out-of-bounds <- pinned out-of-bounds <- registered out-of-bounds <- pitched out-of-bounds <- stream_ordered use-after-free <- virtual_memory out-of-bounds <- unmapped use-after-free <- captured out-of-bounds <- graph_memory out-of-bounds <- updated_node out-of-bounds <- many_threads out-of-bounds <- after_reset use-after-free <- stack_array host-pointer-on-device <- never_waited_for out-of-bounds
}
// clang-format on

int read(const int* address) {
  int value = -1;
  cudaMemcpy(&value, address, sizeof value, cudaMemcpyDefault);
  return value;
}

bool increments(int* values, int count) {
  cudaMemset(values, 0, count * sizeof(int));
  increment<<<1, count + faulty>>>(values);
  return read(values + count - 1) == 1;
}

SCENARIO(managed) {
  int* values = nullptr;
  cudaMallocManaged(&values, 64 * sizeof(int));
  return increments(values, 64) & (cudaFree(values) == cudaSuccess);
}

SCENARIO(pinned) {
  int* values = nullptr;
  cudaMallocHost(&values, 64 * sizeof(int));
  values[63] = 0;
  increment<<<1, 64 + faulty>>>(values);
  cudaDeviceSynchronize();
  const bool right = values[63] == 1;
  return cudaFreeHost(values) == cudaSuccess && right;
}

SCENARIO(registered) {
  std::vector<int> values(100);
  int* seen = nullptr;
  cudaHostRegister(values.data(), 64 * sizeof(int), cudaHostRegisterMapped);
  cudaHostGetDevicePointer(&seen, values.data(), 0);
  increment<<<1, 64 + faulty>>>(seen);
  cudaDeviceSynchronize();
  cudaHostUnregister(values.data());
  return values[63] == 1 && values[64] == 0;
}

SCENARIO(pitched) {
  int* image = nullptr;
  size_t pitch = 0;
  cudaMallocPitch(&image, &pitch, 100, 3);
  cudaMemset2D(image, pitch, 0, 100, 3);
  increment<<<1, 25>>>(image + pitch / sizeof(int) * (2 + faulty));
  return (read(image + pitch / sizeof(int) * 2) == 1) & (cudaFree(image) == cudaSuccess);
}

SCENARIO(stream_ordered) {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  int *values = nullptr, *next = nullptr, result = 0;
  cudaMallocAsync(&values, 256, stream);
  cudaMemsetAsync(values, 0, 256, stream);
  increment<<<1, 64, 0, stream>>>(values);
  cudaMemcpyAsync(&result, values, sizeof result, cudaMemcpyDeviceToHost, stream);
  cudaFreeAsync(values, stream);
  cudaMallocAsync(&next, 256, stream);
  cudaMemsetAsync(next, 0, 256, stream);
  increment<<<1, 64, 0, stream>>>(faulty ? values : next);
  cudaFreeAsync(next, stream);
  cudaStreamSynchronize(stream);
  return result == 1;
}

// Two pieces side by side in a reservation of three.
class Mapping {
 public:
  Mapping() {
    cudaFree(nullptr);
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    cuMemGetAllocationGranularity(&piece, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    cuMemAddressReserve(&start, 3 * piece, 0, 0, 0);
    for (int index = 0; index < 2; index++) {
      CUmemGenericAllocationHandle memory = 0;
      cuMemCreate(&memory, piece, &kind, 0);
      cuMemMap(start + index * piece, piece, 0, memory, 0);
      cuMemRelease(memory);
    }
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    cuMemSetAccess(start, 2 * piece, &access, 1);
    cuMemsetD8(start, 0, 2 * piece);
  }
  int* end_of_piece(int index) const { return reinterpret_cast<int*>(start + (index + 1) * piece); }

  CUdeviceptr start = 0;
  size_t piece = 0;
};

SCENARIO(virtual_memory) {
  const Mapping mapping;
  increment<<<1, 64>>>(mapping.end_of_piece(faulty) - 32);
  const bool right = read(mapping.end_of_piece(0) + 31) == 1;
  return cuMemUnmap(mapping.start, 2 * mapping.piece) == CUDA_SUCCESS && right;
}

SCENARIO(unmapped) {
  const Mapping mapping;
  cudaDeviceSynchronize();
  cuMemUnmap(mapping.start + mapping.piece, mapping.piece);
  increment<<<1, 32>>>(mapping.end_of_piece(faulty) - 32);
  const bool right = read(mapping.end_of_piece(0) - 1) == 1;
  return cuMemUnmap(mapping.start, mapping.piece) == CUDA_SUCCESS && right;
}

SCENARIO(stack_array) {
  int on_stack[8] = {};
  const Counting<int> on_device(8);
  increment<<<1, 8>>>(faulty ? on_stack : on_device.data);
  return on_device[7] == 8;
}

SCENARIO(never_waited_for) {
  int* values = nullptr;
  cudaMallocAsync(&values, 64, nullptr);
  cudaMemsetAsync(values, 0, 64);
  increment<<<1, 16 + faulty>>>(values);
  return cudaFreeAsync(values, nullptr) == cudaSuccess;
}

template <class Work>
cudaGraphExec_t capture(Work work) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work(stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  return executable;
}

SCENARIO(captured) {
  const Counting<int> values(32);
  cudaGraphExec_t graph = capture([&](cudaStream_t stream) { increment<<<1, 32 + faulty, 0, stream>>>(values.data); });
  for (int round = 0; round < 3; round++) cudaGraphLaunch(graph, nullptr);
  return values[31] == 34;
}

SCENARIO(graph_memory) {
  const Counting<int> out(32);
  cudaGraphExec_t graph = capture([&](cudaStream_t stream) {
    int* scratch = nullptr;
    cudaMallocAsync(&scratch, 128, stream);
    cudaMemsetAsync(scratch, 0, 128, stream);
    increment<<<1, 32 + faulty, 0, stream>>>(scratch);
    cudaMemcpyAsync(out.data, scratch, 128, cudaMemcpyDeviceToDevice, stream);
    cudaFreeAsync(scratch, stream);
  });
  for (int round = 0; round < 2; round++) cudaGraphLaunch(graph, nullptr);
  return out[31] == 1;
}

__constant__ int amount;
__global__ void add_amount(int* value) { *value += amount; }

SCENARIO(freed_after_capture) {
  int* value = nullptr;
  cudaMalloc(&value, sizeof(int));
  cudaMemset(value, 0, sizeof(int));
  cudaGraphExec_t graph = capture([&](cudaStream_t stream) { add_amount<<<1, 1, 0, stream>>>(value); });
  int result = 0;
  for (const int step : {1, 10}) {
    cudaMemcpyToSymbol(amount, &step, sizeof step);
    if (faulty && step == 10) cudaFree(value);
    cudaGraphLaunch(graph, nullptr);  // <- freed_after_capture use-after-free
    cudaDeviceSynchronize();
  }
  if (!faulty) result = read(value);
  if (!faulty) cudaFree(value);
  return result == 11;
}

SCENARIO(updated_node) {
  Counting<int> first(32), second(faulty ? 16 : 32);
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  void* arguments[] = {&first.data};
  const cudaKernelNodeParams kernel = {reinterpret_cast<void*>(increment), 1, 32, 0, arguments};
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel);
  cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphLaunch(executable, nullptr);
  cudaKernelNodeParams read_back = {};
  cudaGraphKernelNodeGetParams(node, &read_back);
  const bool is_same = read_back.func == kernel.func && *static_cast<int**>(read_back.kernelParams[0]) == first.data;
  arguments[0] = &second.data;
  read_back.kernelParams = arguments;
  cudaGraphExecKernelNodeSetParams(executable, node, &read_back);
  cudaGraphLaunch(executable, nullptr);
  return is_same && first[9] == 10 && second[9] == 10;
}

SCENARIO(many_threads) {
  std::vector<std::thread> threads;
  std::vector<int> results(8);
  for (int index = 0; index < 8; index++) {
    threads.emplace_back([&results, index] {
      for (int round = 0; round < 50; round++) {
        const Counting<int> values(32 + index);
        increment<<<1, 32 + index + (faulty && index == 5 && round == 30)>>>(values.data);
        results[index] += values[31];
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return results == std::vector<int>(8, 50 * 32);
}

SCENARIO(after_reset) {
  int *old_values = nullptr, *spacer = nullptr;
  cudaMalloc(&spacer, 64 << 20);
  cudaMalloc(&old_values, 64 << 20);
  cudaMemset(old_values, 0, 128);
  increment<<<1, 32>>>(old_values);
  cudaDeviceReset();
  const Counting<int> values(32);
  increment<<<1, 32>>>(faulty ? old_values : values.data);
  return values[0] == 1;
}

SCENARIO(interior_free) {
  int* values = nullptr;
  cudaMalloc(&values, 64);
  return cudaFree(values + faulty) == cudaSuccess;  // <- interior_free invalid-free
}

SCENARIO(host_memory_freed_on_device) {
  std::vector<int> values(4);
  return cudaFree(faulty ? values.data() : nullptr) == cudaSuccess;  // <- host_memory_freed_on_device invalid-free
}

SCENARIO(wrong_free) {
  int* values = nullptr;
  cudaMalloc(&values, 64);
  return (faulty ? cudaFreeHost(values) : cudaFree(values)) == cudaSuccess;  // <- wrong_free invalid-free
}

SCENARIO(array_leak) {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 16, 16);  // <- array_leak leak
  return faulty || cudaFreeArray(array) == cudaSuccess;
}

SCENARIO(freed_at_exit) {
  static struct Holder {
    int* values = nullptr;
    ~Holder() { cudaFree(faulty ? nullptr : values); }
  } holder;
  cudaMalloc(&holder.values, 128);  // <- freed_at_exit leak
  cudaMemset(holder.values, 0, 128);
  increment<<<1, 32>>>(holder.values);
  return true;
}

SCENARIO(quarantine_gives_way) {
  size_t room = 0, total = 0;
  cudaMemGetInfo(&room, &total);
  char *small = nullptr, *rest = nullptr;
  cudaMalloc(&small, 900 << 20);
  cudaFree(small);
  return cudaMalloc(&rest, room - (300 << 20)) == cudaSuccess && cudaFree(rest) == cudaSuccess;
}

SCENARIO(copy_too_long) {
  const Counting<int> values(100);
  std::vector<int> host(200);
  const size_t bytes = (100 + faulty) * sizeof(int);
  cudaMemcpy(host.data(), values.data, bytes, cudaMemcpyDeviceToHost);  // <- copy_too_long invalid-copy
  return host[99] == 99;
}

SCENARIO(copy_from_freed) {
  int *values = nullptr, value = 0;
  cudaMalloc(&values, 64);
  if (faulty) cudaFree(values);
  cudaMemcpy(&value, values, sizeof value, cudaMemcpyDeviceToHost);  // <- copy_from_freed use-after-free
  return faulty || cudaFree(values) == cudaSuccess;
}

SCENARIO(set_retried) {
  const Counting<int> values(32);
  const auto address = reinterpret_cast<CUdeviceptr>(values.data) + 1;
  if (cuMemsetD32(address, 0, 1) != CUDA_SUCCESS && !faulty) cuMemsetD8(address, 0, 4);  // <- set_retried api-error
  increment<<<1, 32>>>(values.data);
  return values[31] == 32;
}

SCENARIO(allocation_retried) {
  int* values = nullptr;
  const cudaError_t status = cudaMalloc(&values, size_t{1} << 50);  // <- allocation_retried api-error
  if (status != cudaSuccess && !faulty) cudaMalloc(&values, 128);
  cudaMemset(values, 0, 128);
  increment<<<1, 32>>>(values);
  return (read(values) == 1) & (cudaFree(values) == cudaSuccess);
}

__global__ void fetch(cudaTextureObject_t texture, int* out, bool wanted) {
  *out = wanted ? tex1Dfetch<int>(texture, 3) : 0;
}

SCENARIO(texture_not_made) {
  const Counting<int> values(32), out(1);
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {values.data + faulty, cudaCreateChannelDesc<int>(), 64};
  const cudaTextureDesc sampling = {};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);  // <- texture_not_made invalid-texture
  fetch<<<1, 1>>>(texture, out.data, !faulty);
  return out[0] == 3;
}

SCENARIO(probing_is_no_fault) {
  int* values = nullptr;
  cudaPointerAttributes attributes = {};
  const bool refused = cudaMalloc(&values, size_t{1} << 50) != cudaSuccess && cudaSetDevice(99) != cudaSuccess;
  cudaGetLastError();
  const Counting<int> other(32);
  increment<<<1, 32>>>(other.data);
  return refused && other[0] == 1 && cudaPointerGetAttributes(&attributes, &attributes) == cudaSuccess;
}

SCENARIO(block_too_large) {
  const Counting<int> values(2048);
  increment<<<faulty ? 1 : 2, faulty ? 2048 : 1024>>>(values.data);  // <- block_too_large invalid-launch
  return values[2047] == 2048;
}

SCENARIO(smaller_block_after_refusal) {
  const Counting<int> values(2048);
  increment<<<1, 2048>>>(values.data);  // <- smaller_block_after_refusal invalid-launch
  if (faulty || cudaGetLastError() != cudaSuccess) increment<<<2, 1024>>>(values.data);
  return values[2047] == 2048;
}

SCENARIO(last_copy_fails) {
  const Counting<int> values(32);
  const auto address = reinterpret_cast<CUdeviceptr>(values.data);
  const CUresult status = cuMemsetD32(address + 1, 0, 4);  // <- last_copy_fails api-error
  const char* text = nullptr;
  if (!faulty && cuGetErrorString(status, &text) == CUDA_SUCCESS) fprintf(stderr, "giving up: %s\n", text);
  return true;
}

__global__ void __launch_bounds__(64) bounded(int* value) { *value = 5; }

SCENARIO(over_launch_bounds) {
  const Counting<int> value(1);
  bounded<<<1, faulty ? 128 : 64>>>(value.data);  // <- over_launch_bounds invalid-launch
  return value[0] == 5;
}

SCENARIO(shared_not_opted_in) {
  const Counting<int> value(1);
  if (!faulty) cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
  bounded<<<1, 1, 60000>>>(value.data);  // <- shared_not_opted_in invalid-launch
  return value[0] == 5;
}

__global__ void idle() {}

SCENARIO(cooperative_too_large) {
  const void* kernel = reinterpret_cast<void*>(idle);
  const dim3 grid = faulty ? 100000 : 2;
  return !cudaLaunchCooperativeKernel(kernel, grid, 32, nullptr);  // <- cooperative_too_large invalid-launch
}

SCENARIO(part_of_a_cluster) {
  cudaLaunchAttribute pairs = {.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {2, 1, 1}}};
  const cudaLaunchConfig_t launch = {4U - faulty, 32, 0, nullptr, &pairs, 1};
  return cudaLaunchKernelEx(&launch, idle) == cudaSuccess;  // <- part_of_a_cluster invalid-launch
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
