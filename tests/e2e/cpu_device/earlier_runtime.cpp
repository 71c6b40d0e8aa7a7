// Built against the headers and library of CUDA 11 or 12. It registers its PTX as their nvcc's host code would.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>

extern "C" {
void** __cudaRegisterFatBinary(const void*);
void __cudaRegisterFunction(void**, const void*, const char*, const char*, int, void*, void*, void*, void*, int*);
void __cudaRegisterTexture(void**, const void*, const void**, const char*, int, int, int);
}

namespace {

constexpr char ptx[] = R"(.version 7.0
.target sm_52
.address_size 64
.global .texref ramp;
.entry count(.param .u64 out) {
  .reg .b64 p; .reg .b32 t;
  ld.param.u64 p, [out]; mov.u32 t, %tid.x; mad.wide.u32 p, t, 4, p; st.u32 [p], t; ret;
}
.entry fetch(.param .u64 out, .param .f32 at) {
  .reg .b64 p; .reg .f32 x, v<4>;
  ld.param.u64 p, [out]; ld.param.f32 x, [at];
  tex.2d.v4.f32.f32 {v0, v1, v2, v3}, [ramp, {x, 0.5}]; st.f32 [p], v0; ret;
})";
char count, fetch;
int failures = 0;

#define EXPECT(condition) (condition ? 0 : (failures++, printf("line %d: %s\n", __LINE__, #condition)))
#define CALL(call) EXPECT((call) == cudaSuccess)

// A call must not write past the structure that its release has.
template <class T>
struct Fenced {
  T value;
  char fence[8] = "intact";
  ~Fenced() { EXPECT(std::strcmp(fence, "intact") == 0); }
};

void structures(int* memory) {
  int version = 0;
  CALL(cudaRuntimeGetVersion(&version));
  EXPECT(version / 1000 == CUDART_VERSION / 1000);
  Fenced<cudaDeviceProp> properties;
  CALL(cudaGetDeviceProperties(&properties.value, 0));
  EXPECT(properties.value.major == 9 && properties.value.multiProcessorCount == 132);
  EXPECT(properties.value.clockRate == 1980000 && properties.value.reservedSharedMemPerBlock == 1024);
  Fenced<cudaFuncAttributes> attributes;
  CALL(cudaFuncGetAttributes(&attributes.value, &count));
  EXPECT(attributes.value.maxThreadsPerBlock == 1024);

  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {memory, {32, 0, 0, 0, cudaChannelFormatKindSigned}, 128};
  const cudaTextureDesc sampling = {};
  cudaTextureObject_t texture = 0;
  CALL(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  Fenced<cudaResourceDesc> described;
  CALL(cudaGetTextureObjectResourceDesc(&described.value, texture));
  EXPECT(described.value.res.linear.sizeInBytes == 128);
  CALL(cudaDestroyTextureObject(texture));
}

void managed_memory(int* memory, unsigned threads) {
  int where = 0;
  CALL(cudaMemAdvise(memory, 128, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
  CALL(cudaMemRangeGetAttribute(&where, 4, cudaMemRangeAttributePreferredLocation, memory, 128));
  EXPECT(where == cudaCpuDeviceId);
  CALL(cudaMemPrefetchAsync(memory, 128, 0, nullptr));
  void* arguments[] = {&memory};
  EXPECT(cudaLaunchKernel(&count, 1, 2048, arguments, 0, nullptr) == cudaErrorInvalidConfiguration);
  cudaGetLastError();
  CALL(cudaLaunchKernel(&count, 1, threads, arguments, 0, nullptr));
  CALL(cudaDeviceSynchronize());
  EXPECT(memory[31] == 31);
}

void graphs(int* memory) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaStreamCaptureStatus status = {};
  void* arguments[] = {&memory};
  CALL(cudaStreamCreate(&stream));
  CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CALL(cudaMemsetAsync(memory, 0xff, 128, stream));
  CALL(cudaLaunchKernel(&count, 1, 16, arguments, 0, stream));
  CALL(cudaStreamGetCaptureInfo(stream, &status, nullptr));
  EXPECT(status == cudaStreamCaptureStatusActive);
  CALL(cudaStreamEndCapture(stream, &graph));

  cudaGraphNode_t from = nullptr, to = nullptr;
  size_t edges = 1;
  CALL(cudaGraphGetEdges(graph, &from, &to, &edges));
  CALL(cudaGraphRemoveDependencies(graph, &from, &to, 1));
  CALL(cudaGraphNodeGetDependencies(to, nullptr, &edges));
  EXPECT(edges == 0);
  CALL(cudaGraphAddDependencies(graph, &from, &to, 1));
  cudaGraphExec_t executable = nullptr;
#if CUDART_VERSION < 12000
  cudaGraphExecUpdateResult result = cudaGraphExecUpdateError;
  CALL(cudaGraphInstantiate(&executable, graph, &from, nullptr, 0));
  CALL(cudaGraphExecUpdate(executable, graph, &from, &result));
  EXPECT(result == cudaGraphExecUpdateSuccess);
#else
  CALL(cudaGraphInstantiate(&executable, graph, 0));
#endif
  CALL(cudaGraphLaunch(executable, stream));
  CALL(cudaStreamSynchronize(stream));
  EXPECT(memory[15] == 15 && memory[16] == -1);
}

#if CUDART_VERSION < 12000
void texture_reference(void** image, float* out) {
  static textureReference ramp = {};
  __cudaRegisterTexture(image, &ramp, nullptr, "ramp", 2, 0, 0);
  const auto fetched = [&](float at) {
    void* arguments[] = {&out, &at};
    CALL(cudaLaunchKernel(&fetch, 1, 1, arguments, 0, nullptr));
    CALL(cudaDeviceSynchronize());
    return *out;
  };
  const cudaChannelFormatDesc channels = {32, 0, 0, 0, cudaChannelFormatKindFloat};
  const float texels[] = {0, 10, 20, 30};
  cudaArray_t array = nullptr;
  CALL(cudaMallocArray(&array, &channels, 4, 1));
  CALL(cudaMemcpy2DToArray(array, 0, 0, texels, 16, 16, 1, cudaMemcpyHostToDevice));
  CALL(cudaBindTextureToArray(&ramp, array, &channels));
  EXPECT(fetched(2) == 20);
  ramp.filterMode = cudaFilterModeLinear;
  EXPECT(fetched(2) == 15);
  CALL(cudaUnbindTexture(&ramp));
  size_t offset = 0;
  EXPECT(cudaGetTextureAlignmentOffset(&offset, &ramp) == cudaErrorInvalidTextureBinding);
  CALL(cudaFreeArray(array));
}
#endif

}  // namespace

int main(int count_of_words, char**) {
  void** image = __cudaRegisterFatBinary(ptx);
  __cudaRegisterFunction(image, &count, "count", "count", -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  __cudaRegisterFunction(image, &fetch, "fetch", "fetch", -1, nullptr, nullptr, nullptr, nullptr, nullptr);
  void* memory = nullptr;
  CALL(cudaMallocManaged(&memory, 128));
  structures(static_cast<int*>(memory));
  managed_memory(static_cast<int*>(memory), count_of_words > 1 ? 33 : 32);
  graphs(static_cast<int*>(memory));
#if CUDART_VERSION < 12000
  texture_reference(image, static_cast<float*>(memory));
#endif
  CALL(cudaFree(memory));
  if (failures == 0) puts("ok");
  return failures;
}
