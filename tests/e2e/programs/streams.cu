// Work in several streams, and the host beside it: ordered, apart, or racing.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "scenario.cuh"

constexpr int n = 1024, bytes = n * sizeof(int);
constexpr auto up = cudaMemcpyHostToDevice, down = cudaMemcpyDeviceToHost;

struct Stream {
  explicit Stream(unsigned flags = cudaStreamDefault) { cudaStreamCreateWithFlags(&handle, flags); }
  Stream(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(handle); }
  operator cudaStream_t() const { return handle; }
  cudaStream_t handle = nullptr;
};

struct Event {
  Event() { cudaEventCreate(&handle); }
  Event(const Event&) = delete;
  ~Event() { cudaEventDestroy(handle); }
  operator cudaEvent_t() const { return handle; }
  cudaEvent_t handle = nullptr;
};

struct Pinned {
  explicit Pinned(size_t count) {
    cudaMallocHost(&data, count * sizeof(int));
    std::fill_n(data, count, -1);
  }
  Pinned(const Pinned&) = delete;
  ~Pinned() { cudaFreeHost(data); }
  int* data = nullptr;
};

void follow(cudaStream_t later, cudaStream_t earlier) {
  const Event event;
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
}

__global__ void fill(int* values, int first, int count, int step, int value) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    values[first + i * step] = value;
}

__global__ void twice(const int* in, int* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = 2 * in[i];
}

struct Pipeline {
  void produce() const { fill<<<2, 128, 0, a>>>(in.data, 0, n, 1, 5); }
  // clang-format off
  bool consumes(cudaStream_t stream) const {
    twice<<<n / 128, 128, 0, stream>>>(in.data, out.data, n);  // <- event stream-race <- recorded_early stream-race <- waited_for_other stream-race <- non_blocking stream-race <- through_legacy stream-race <- upload stream-race <- after_graph stream-race <- polled stream-race
    cudaDeviceSynchronize();
    return out[n - 1] == 10;
  }
  // clang-format on
  Counting<int> in{n}, out{n};
  Stream a, b;
};

SCENARIO(event) {
  const Pipeline p;
  p.produce();
  if (!faulty) follow(p.b, p.a);
  return p.consumes(p.b);
}

SCENARIO(recorded_early) {
  const Pipeline p;
  if (faulty) follow(p.b, p.a);
  p.produce();
  const Stream between;
  follow(between, p.a);
  if (!faulty) follow(p.b, between);
  return p.consumes(p.b);
}

SCENARIO(waited_for_other) {
  const Pipeline p;
  p.produce();
  cudaStreamSynchronize(faulty ? p.b : p.a);
  return p.consumes(p.b);
}

SCENARIO(polled) {
  const Pipeline p;
  const Event done;
  p.produce();
  cudaEventRecord(done, p.a);
  while (!faulty && cudaEventQuery(done) == cudaErrorNotReady) usleep(100);
  return p.consumes(p.b);
}

SCENARIO(non_blocking) {
  const Pipeline p;
  const Stream other(faulty ? cudaStreamNonBlocking : cudaStreamDefault);
  fill<<<1, 32, 0, cudaStreamLegacy>>>(p.in.data, 0, n, 1, 5);
  return p.consumes(other);
}

SCENARIO(through_legacy) {
  const Pipeline p;
  const Counting<int> unrelated(1);
  p.produce();
  cudaMemsetAsync(unrelated.data, 0, 4, faulty ? cudaStreamPerThread : cudaStreamLegacy);
  return p.consumes(p.b);
}

SCENARIO(upload) {
  const Pipeline p;
  const Pinned host(n);
  std::fill_n(host.data, n, 5);
  cudaMemcpyAsync(p.in.data, host.data, bytes, up, p.a);
  return p.consumes(faulty ? p.b : p.a);
}

SCENARIO(halves) {
  const Pipeline p;
  fill<<<3, 96, 0, p.a>>>(p.in.data, 0, n / 2 + faulty, 1, 1);
  fill<<<3, 96, 0, p.b>>>(p.in.data, n / 2, n / 2, 1, 2);  // <- halves stream-race
  cudaDeviceSynchronize();
  return p.in[n / 2 - 1] == 1 && p.in[n / 2] == 2;
}

SCENARIO(interleaved) {
  const Pipeline p;
  fill<<<3, 96, 0, p.a>>>(p.in.data, 0, n / 2, 2, 1);
  fill<<<3, 96, 0, p.b>>>(p.in.data, 1, 100, faulty ? 3 : 6, 2);  // <- interleaved stream-race
  cudaDeviceSynchronize();
  return p.in[0] == 1 && p.in[1] == 2;
}

__global__ void fill_columns(int* image, int width, int first, int count) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < count) image[y * width + first + x] = first;
}

SCENARIO(columns) {
  const Pipeline p;
  fill_columns<<<dim3(2, 4), dim3(8, 8), 0, p.a>>>(p.in.data, 32, 0, 10);
  fill_columns<<<dim3(2, 4), dim3(8, 8), 0, p.b>>>(p.in.data, 32, 10, 10);
  cudaMemset2DAsync(p.in.data + 20 - faulty, 128, 0, 48, 32, p.a);  // <- columns stream-race
  cudaDeviceSynchronize();
  return p.in[32 + 19] == 10 && p.in[32 + 20] == 0;
}

SCENARIO(both_read_or_write_alike) {
  const Pipeline p;
  for (const Stream* stream : {&p.a, &p.b}) twice<<<n / 128, 128, 0, *stream>>>(p.in.data, p.out.data, n);
  cudaDeviceSynchronize();
  return p.out[3] == 6;
}

__global__ void gather(const int* table, const int* indices, int* out) {
  out[threadIdx.x] = table[indices[threadIdx.x]];
}

SCENARIO(indexed_by_data) {
  const Pipeline p;
  const Counting<int> indices(32);
  cudaMemsetAsync(p.in.data + (faulty ? 0 : 32), 0, faulty ? bytes : bytes - 128, p.a);
  gather<<<1, 32, 0, p.b>>>(p.in.data, indices.data, p.out.data);  // <- indexed_by_data stream-race
  cudaDeviceSynchronize();
  return p.out[31] == 31;
}

__global__ void count(int* sum) { atomicAdd(sum, 1); }

SCENARIO(shared_sum) {
  const Pipeline p;
  cudaMemsetAsync(p.out.data, 0, 4, p.a);
  if (!faulty) follow(p.b, p.a);
  count<<<1, 32, 0, p.a>>>(p.out.data);
  count<<<1, 32, 0, p.b>>>(p.out.data);  // <- shared_sum stream-race
  cudaDeviceSynchronize();
  return p.out[0] == 64;
}

__global__ void raise_flag(int* flag) {
  __threadfence();
  atomicExch(flag, 1);
}

__global__ void await_flag(int* flag) {
  while (atomicAdd(flag, 0) == 0) {
  }
  __threadfence();
}

SCENARIO(flag_between_streams) {
  const Pipeline p;
  const Counting<int> flag(1);
  p.produce();
  raise_flag<<<1, 1, 0, p.a>>>(flag.data);
  await_flag<<<1, 1, 0, p.b>>>(flag.data);
  return p.consumes(p.b);
}

SCENARIO(flag_read_by_copies) {
  const Pipeline p;
  const Counting<int> flag(1);
  p.produce();
  raise_flag<<<1, 1, 0, p.a>>>(flag.data);
  for (int seen = 0; seen == 0; cudaStreamSynchronize(p.b)) cudaMemcpyAsync(&seen, flag.data, 4, down, p.b);
  return p.consumes(p.b);
}

SCENARIO(freed_in_other_stream) {
  const Pipeline p;
  int* scratch = nullptr;
  cudaMallocAsync(&scratch, bytes, p.a);
  fill<<<1, 32, 0, p.a>>>(scratch, 0, n, 1, 1);
  cudaFreeAsync(scratch, faulty ? p.b : p.a);  // <- freed_in_other_stream stream-race
  return cudaDeviceSynchronize() == cudaSuccess;
}

template <class Work>
cudaGraphExec_t capture(cudaStream_t stream, Work work) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  return executable;
}

SCENARIO(after_graph) {
  const Pipeline p;
  cudaGraphLaunch(capture(p.a, [&] { p.produce(); }), p.a);
  return p.consumes(faulty ? p.b : p.a);
}

SCENARIO(branches) {
  const Pipeline p;
  const Event fork, join;
  const auto work = [&] {
    if (!faulty) p.produce();
    cudaEventRecord(fork, p.a);
    cudaStreamWaitEvent(p.b, fork);
    if (faulty) p.produce();
    twice<<<n / 128, 128, 0, p.b>>>(p.in.data, p.out.data, n);  // <- branches stream-race
    cudaEventRecord(join, p.b);
    cudaStreamWaitEvent(p.a, join);
  };
  cudaGraphExec_t graph = capture(p.a, work);
  cudaGraphLaunch(graph, p.a);
  cudaGraphLaunch(graph, p.b);
  cudaDeviceSynchronize();
  return p.out[0] == 10;
}

SCENARIO(small_result) {
  const Pipeline p;
  const Pinned result(1), neighbour(1);
  cudaMemcpyAsync(result.data, p.in.data + 7, 4, down, p.a);
  neighbour.data[0] = 1;
  cudaStreamSynchronize(faulty ? p.b : p.a);
  return *static_cast<volatile int*>(result.data) == 7;  // <- small_result stream-race
}

SCENARIO(source_refilled) {
  const Pipeline p;
  const Pinned host(n);
  cudaMemcpyAsync(p.in.data, host.data, bytes, up, p.a);
  const int first = host.data[0];
  if (!faulty) cudaStreamSynchronize(p.a);
  host.data[9] = 0;  // <- source_refilled stream-race
  cudaDeviceSynchronize();
  return first == -1 && p.in[9] == -1;
}

SCENARIO(system_call_beside_the_copy) {
  const Pipeline p;
  const Pinned host(3 * n);
  int ends[2];
  cudaMemcpyAsync(host.data + n / 2, p.in.data, bytes, down, p.a);
  const bool right =
      pipe(ends) == 0 && write(ends[1], host.data, 64) == 64 && read(ends[0], host.data + n + n / 2, 64) == 64;
  cudaStreamSynchronize(p.a);
  return right && host.data[n] == n / 2;
}

SCENARIO(host_functions) {
  const Pipeline p;
  const Pinned source(n), result(n);
  static std::atomic<bool> done;
  cudaLaunchHostFunc(p.a, [](void* data) { usleep(20000), *static_cast<int*>(data) = 9; }, source.data);
  cudaMemcpyAsync(p.in.data, source.data, bytes, up, p.a);
  cudaMemcpyAsync(result.data, p.in.data, bytes, down, p.a);
  cudaLaunchHostFunc(p.a, [](void*) { done = true; }, nullptr);
  while (!done) usleep(100);
  return result.data[0] == 9;
}

SCENARIO(waited_for_by_another_thread) {
  const Pipeline p;
  const Pinned result(n);
  cudaMemcpyAsync(result.data, p.in.data, bytes, down, p.a);
  std::thread([&] { cudaStreamSynchronize(p.a); }).join();
  return result.data[5] == 5;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
