#include "checker/lifetime.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include "checker/allocations.h"
#include "checker/arenas.h"
#include "checker/context.h"
#include "checker/failures.h"
#include "checker/host_faults.h"
#include "checker/images.h"
#include "checker/leaks.h"
#include "checker/library_failures.h"
#include "checker/stalls.h"
#include "checker/streams.h"
#include "checker/written.h"
#include "facts/channel.h"
#include "facts/obstacle.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_collections = 50ms;
constexpr auto longest_wait_at_exit = 10s;

constinit std::atomic<bool> is_exiting = false, is_forked = false;

struct PrimaryContexts {
  struct Entry {
    CUcontext context = nullptr;
    int holders = 0;
  };
  std::mutex mutex;
  std::map<CUdevice, Entry> by_device;
};

void finish(Context& context) {
  if (context.has_state()) {
    const OwnWork work(context.handle);
    DRIVER(cuCtxSynchronize)();
  }
  context.collect(true);
}

// Runs before the runtime's own handler, which was registered earlier.
void before_runtime_exits() {
  if (is_forked) return;
  is_exiting = true;
  collect_once_idle();
}

void watch_runtime_exit() {
  static constinit std::atomic<bool> watching = false;
  if (!watching.exchange(true)) std::atexit(before_runtime_exits);
}

void at_the_very_end(int status, void* /*unused*/) {
  if (is_forked) return;
  note_exit(status);
  // What a program leaves behind when it gives up is an echo of the reason.
  if (status == 0 && !has_context_died()) report_leaks();
}

void after_context_ends(CUcontext context) {
  forget_context(context);
  // The runtime ends its context on the way out, before some destructors have had their turn to free.
  if (is_exiting) return;
  forget_memory_of(context);
  assume_all_written();
  give_up_arenas();
  note_new_context();
}

}  // namespace

// The program's signals must go to its own threads.
void run_in_background(std::function<void()> job) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([job = std::move(job)] {
    pthread_setname_np(pthread_self(), "cuwhy-checker");  // the CPU device knows that it ends no kernel's wait
    try {
      job();
    } catch (const std::exception& error) {
      facts::report_obstacle(std::string("internal error: ") + error.what(), "please report this as a bug of cuwhy");
    }
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void collect_once_idle() {
  if (is_forked || all_contexts().empty()) return;
  const auto finished = std::make_shared<std::promise<void>>();
  run_in_background([finished] {
    for (const auto& context : all_contexts()) {
      const OwnWork work(context->handle);
      if (context->has_state()) DRIVER(cuCtxSynchronize)();
    }
    finished->set_value();
  });
  finished->get_future().wait_for(longest_wait_at_exit);
  collect_faults();
}

void watch_exit() { on_exit(at_the_very_end, nullptr); }

bool is_forked_copy() { return is_forked; }

void note_start(CUresult status) {
  static constinit std::atomic<bool> started = false;
  if (!started.exchange(true)) pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  facts::counters().cuda_starts++;
  if (status == CUDA_SUCCESS) {
    note_runtime_started();
    watch_for_stalls();
    watch_host_faults();
  }
  // Programs hide GPUs on purpose.
  const bool is_own_doing = status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_DEINITIALIZED ||
                            (status == CUDA_ERROR_NO_DEVICE && getenv("CUDA_VISIBLE_DEVICES"));
  if (status != CUDA_SUCCESS && !is_own_doing)
    facts::report_obstacle("the GPU cannot be used: cuInit failed with " + Call().describe(status),
                           "run `cuwhy doctor` for the cause, or use --device cpu");
}

void start_watching() {
  static constinit std::atomic<bool> started = false;
  if (started.exchange(true)) return;
  watch_runtime_exit();
  run_in_background([] {
    while (!is_exiting) {
      collect_faults();
      std::this_thread::sleep_for(time_between_collections);
    }
  });
}

CUresult unload(const void* module_or_library, const std::function<CUresult()>& call) {
  const std::shared_ptr<Image> image = image_of(module_or_library);
  for (const auto& context : image && !is_exiting ? all_contexts() : std::vector<std::shared_ptr<Context>>()) {
    context->unload_twins_of(image.get());
    const std::lock_guard lock(image->mutex);
    for (const uint64_t address : image->variable_addresses[context->id]) allocations().remove(address);
  }
  note_all_ends();
  note_unloaded(module_or_library);
  return call();
}

CUresult destroy_context(CUcontext context, const std::function<CUresult()>& call) {
  note_all_ends();
  if (const std::shared_ptr<Context> known = find_context(context)) is_exiting ? known->collect(true) : finish(*known);
  const CUresult status = call();
  if (status == CUDA_SUCCESS && context) after_context_ends(context);
  return status;
}

void note_primary_context_retained(CUdevice device, CUcontext context) {
  watch_runtime_exit();
  PrimaryContexts& primary = forever<PrimaryContexts>();
  const std::lock_guard lock(primary.mutex);
  primary.by_device[device].context = context;
  primary.by_device[device].holders++;
}

CUresult release_primary_context(CUdevice device, const std::function<CUresult()>& call) {
  PrimaryContexts& primary = forever<PrimaryContexts>();
  std::unique_lock lock(primary.mutex);
  PrimaryContexts::Entry& entry = primary.by_device[device];
  CUcontext ending = entry.holders == 1 ? entry.context : nullptr;
  entry.holders = std::max(entry.holders - 1, 0);
  lock.unlock();
  return ending ? destroy_context(ending, call) : call();
}

CUresult reset_primary_context(CUdevice device, const std::function<CUresult()>& call) {
  PrimaryContexts& primary = forever<PrimaryContexts>();
  std::unique_lock lock(primary.mutex);
  CUcontext ending = primary.by_device[device].context;
  lock.unlock();
  return destroy_context(ending, call);
}

}  // namespace cuwhy::checker
