// What the checker keeps on the device, for each context in which a checked kernel has run.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "checker/driver.h"
#include "checker/faults.h"
#include "gpu/abi.h"
#include "support/result.h"

namespace cuwhy::checker {

struct Twin;

class Context {
 public:
  // Keeps a table's memory for as long as a launch that uses it may still be on its way to the driver.
  struct TableUse {
    uint64_t pointer = 0;  // what LaunchHeader::table takes
    std::shared_ptr<CUdeviceptr> buffer;
  };

  explicit Context(CUcontext handle);

  const CUcontext handle;
  const uint64_t id;  // handles are used again; this is not

  // Makes the device-side state on first use.
  Result<uint64_t> state_address();
  uint64_t current_table_pointer() const { return state_ + offsetof(gpu::State, current_table); }

  // The allocations as they are now, for one launch.
  TableUse table();
  // Graphs and functions called through pointers cannot be given a table of their own, and share the latest.
  void publish_table();

  // The driver sizes the stack by itself, except for recursion. Checked frames are larger than the program reckoned
  // with.
  void widen_stack();

  // Gives the twin's sites their numbers in this context.
  uint64_t add(const std::shared_ptr<Twin>& twin);
  void unload_twins_of(const void* image);

  CUstream own_stream() const { return stream_; }
  // Copies on a stream of our own, and waits.
  CUresult write(uint64_t address, const void* bytes, size_t size);
  CUresult read(void* bytes, uint64_t address, size_t size);

  void collect(bool for_the_last_time);
  bool has_state() const { return doorbell_ != nullptr; }

 private:
  struct Snapshot {
    uint64_t version = 0;
    TableUse use;
  };
  const TableUse& refresh(Snapshot& snapshot, bool with_pending_frees);
  uint64_t take_table_room(size_t bytes);

  std::mutex mutex_;  // over the state, the tables and the twins
  CUdeviceptr state_ = 0;
  CUstream stream_ = nullptr;
  std::atomic<volatile uint32_t*> doorbell_ = nullptr;
  std::map<uint64_t, std::shared_ptr<Twin>> twins_;  // by first site
  uint64_t sites_ = 0;
  size_t stack_bytes_ = 0;

  Snapshot exact_, shared_;
  std::vector<std::shared_ptr<CUdeviceptr>> table_buffers_;  // the last is being filled
  size_t table_room_ = 0, table_used_ = 0;

  std::mutex collecting_;
  bool closed_ = false;
  FaultReporter reporter_;
};

// Null if no context is current.
std::shared_ptr<Context> this_context();
std::shared_ptr<Context> find_context(CUcontext handle);
std::vector<std::shared_ptr<Context>> all_contexts();
void forget_context(CUcontext handle);

// Reports what kernels have recorded since the last time. Next to free while there is nothing.
void collect_faults();

}  // namespace cuwhy::checker
