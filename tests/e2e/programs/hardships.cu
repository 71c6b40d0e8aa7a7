// hardships WHAT THREADS [ARGUMENT]: launches that overflow if THREADS is over 100, amid something that is hard on a
// checker.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

__global__ void count_up(int* values) {
  values[threadIdx.x] = threadIdx.x;  // in count_up
}

template <class T>
__global__ void clear(T* values) {
  values[threadIdx.x] = 0;  // in clear
}

__global__ void linger(int* values, long long cycles) {
  values[threadIdx.x] = 1;  // in linger
  for (const long long start = clock64(); clock64() - start < cycles;) __nanosleep(1000);
}

static int threads;
static char** arguments;

static bool counts_right() {
  int *values = nullptr, last = 0;
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaMalloc(&values, 100 * sizeof(int));
  count_up<<<1, threads, 0, stream>>>(values);
  cudaStreamSynchronize(stream);
  cudaMemcpy(&last, values + 99, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(values);
  cudaStreamDestroy(stream);
  return last == 99;
}

static bool counts_right_often() {
  bool right = true;
  for (int round = 0; round < 25; round++) right &= counts_right();
  return right;
}

// Of its three launches of count_up, only the second is too large.
static bool two_kernels() {
  int* values = nullptr;
  cudaMalloc(&values, 100 * sizeof(int));
  clear<<<1, threads>>>(values);
  for (const int size : {100, threads, 100}) count_up<<<1, size>>>(values);
  return cudaFree(values) == cudaSuccess;
}

static bool many_threads() {
  std::atomic<bool> right = true;
  std::vector<std::thread> workers;
  for (int worker = 0; worker < 8; worker++)
    workers.emplace_back([&] {
      if (!counts_right_often()) right = false;
    });
  for (std::thread& worker : workers) worker.join();
  return right;
}

static bool forks_beside_launches() {
  bool right = counts_right();
  std::thread worker([&] { right &= counts_right_often(); });
  for (int child = 0; child < 20; child++) {
    if (fork() == 0) _exit(system("true"));
    wait(nullptr);
  }
  worker.join();
  return right;
}

static bool forks_before_cuda() {
  if (fork() == 0) exit(counts_right() ? 0 : 1);
  int status = 1;
  wait(&status);
  return status == 0;
}

static bool execs() {
  if (counts_right()) execlp("echo", "echo", "ok", nullptr);
  return false;
}

static bool rains_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  const itimerval often = {{0, 500}, {0, 500}}, never = {};
  setitimer(ITIMER_REAL, &often, nullptr);
  const bool right = counts_right_often();
  setitimer(ITIMER_REAL, &never, nullptr);
  return right;
}

static bool waits_for_a_signal() {
  counts_right();
  puts("waiting");
  fflush(stdout);
  return pause() == 0;
}

static bool closes_a_library() {
  for (int round = 0; round < 3; round++) {
    void* library = dlopen(arguments[3], RTLD_NOW);
    reinterpret_cast<int (*)(int, const char*)>(dlsym(library, "paint"))(threads, "");
    dlclose(library);
  }
  threads = 100;
  return counts_right();
}

static bool exits_in_a_kernel() {
  int* values = nullptr;
  cudaMalloc(&values, 100 * sizeof(int));
  linger<<<1, threads>>>(values, 300'000'000);
  puts("ok");
  exit(3);
}

static bool fills_the_disk() {
  const int file = open(arguments[3], O_WRONLY | O_CREAT, 0600);
  const std::vector<char> page(4096);
  while (write(file, page.data(), page.size()) > 0) continue;
  return errno == ENOSPC && counts_right();
}

int main(int /*count*/, char** given) {
  const std::map<std::string, bool (*)()> hardships = {
      {"none", counts_right},          {"two-kernels", two_kernels},      {"threads", many_threads},
      {"fork", forks_beside_launches}, {"fork-first", forks_before_cuda}, {"exec", execs},
      {"signals", rains_signals},      {"pause", waits_for_a_signal},     {"dlclose", closes_a_library},
      {"exit", exits_in_a_kernel},     {"full-disk", fills_the_disk}};
  arguments = given;
  threads = atoi(given[2]);
  puts(hardships.at(given[1])() ? "ok" : "wrong result");
}
