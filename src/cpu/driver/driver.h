// The driver's state. One lock guards all of it: an entry point holds it throughout, except while it waits or runs
// work.
//
// The functions in namespace `api` are the entry points. They return nothing and throw their status; entry_points.py
// finds them and writes the exported functions around them.
#pragma once

#include <cuda.h>

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cpu/engine/launch.h"
#include "support/forever.h"

namespace cuwhy::cpu {

struct Failure {
  CUresult status;
};

inline void require(bool condition, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{status};
}

// What a pointer from the program points to.
template <class T>
T& deref(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

template <class T, class V>
void set_if_wanted(T* to, const V& value) {
  if (to != nullptr) *to = value;
}

// Reports that the CPU device lacks `what`, and fails the call.
[[noreturn]] void unsupported(const std::string& what);

// The live objects of one kind. A handle is the object's address.
template <class T, class Handle, CUresult invalid = CUDA_ERROR_INVALID_HANDLE>
class Handles {
 public:
  static Handle handle_of(const T* object) { return reinterpret_cast<Handle>(const_cast<T*>(object)); }

  Handle add(std::shared_ptr<T> object) {
    const Handle handle = handle_of(object.get());
    live_.emplace(handle, std::move(object));
    return handle;
  }
  bool contains(Handle handle) const { return live_.contains(handle); }
  std::shared_ptr<T> operator[](Handle handle) const {
    const auto found = live_.find(handle);
    require(found != live_.end(), invalid);
    return found->second;
  }
  std::shared_ptr<T> remove(Handle handle) {
    std::shared_ptr<T> object = (*this)[handle];
    live_.erase(handle);
    return object;
  }

 private:
  std::unordered_map<Handle, std::shared_ptr<T>> live_;
};

struct Stream;

struct Context {
  CUdevice device = 0;
  unsigned flags = 0;
  uint64_t id = 0;
  bool primary = false;
  uint32_t references = 0;
  Services services;
  std::map<CUlimit, size_t> limits;
  CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;
  std::set<const Context*> peers;

  std::shared_ptr<Stream> legacy_stream;
  std::set<std::shared_ptr<Stream>> busy_streams;

  // A kernel's fault stops all later work at once, but the host learns of it only when it next synchronises.
  CUresult fault = CUDA_SUCCESS;
  CUresult sticky_error = CUDA_SUCCESS;

  // What to undo when it is destroyed or reset, by the object that it undoes.
  std::map<const void*, std::function<void()>> cleanups;
};

struct Device {
  std::shared_ptr<Context> primary;
  uint64_t used_bytes = 0;
};

struct Driver {
  std::mutex mutex;
  std::condition_variable progress;  // some stream has finished some work
  bool initialized = false;
  target::Gpu gpu;
  std::vector<Device> devices;
  Handles<Context, CUcontext, CUDA_ERROR_INVALID_CONTEXT> contexts;
  uint64_t last_id = 0;
};

// Fails before cuInit.
Driver& driver();
Device& device(CUdevice ordinal);

// The calling thread's context. It fails if there is none, or with the context's sticky error.
std::shared_ptr<Context> current_context();
// Null if there is none.
std::shared_ptr<Context> current_context_if_any();
std::shared_ptr<Context> primary_context(CUdevice ordinal);

int device_attribute(CUdevice_attribute attribute, CUdevice ordinal = 0);

// Releases the lock for as long as it lives.
class Unlocked {
 public:
  Unlocked() { forever<Driver>().mutex.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { forever<Driver>().mutex.lock(); }
};

// Whether the running entry point is a _ptsz or _ptds one.
bool per_thread_default_stream();

// Runs an entry point's body under the lock, and turns what it throws into a status.
CUresult enter(bool per_thread, void (*body)(const void*), const void* closure);

template <class Body>
CUresult enter(bool per_thread, const Body& body) {
  return enter(per_thread, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

CUresult refuse(const char* function);

// One row for each version of each exported function, sorted by name and then by version.
struct EntryPoint {
  const char* name;
  int version;
  bool per_thread;
  void (*function)();
};
std::vector<EntryPoint> entry_points();

}  // namespace cuwhy::cpu
