// Streams really run beside the host and each other: each has a thread for as long as it has work.
#pragma once

#include <chrono>
#include <deque>
#include <thread>

#include "cpu/driver/operation.h"

namespace cuwhy::cpu {

struct Node;

// A point in a stream's work.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t position = 0;

  bool reached() const;
};

struct Capture {
  std::shared_ptr<Graph> graph;
  uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread;
  std::vector<std::shared_ptr<Stream>> streams;  // the first began it
  bool invalidated = false;
};

struct Stream {
  struct Task {
    std::vector<Mark> after;
    Work work;
  };

  std::shared_ptr<Context> context;
  uint64_t id = 0;
  unsigned flags = 0;
  int priority = 0;
  std::map<CUstreamAttrID, CUstreamAttrValue> attributes;

  std::deque<Task> queue;
  uint64_t submitted = 0, completed = 0;
  bool working = false, has_thread = false;
  std::condition_variable posted;

  std::shared_ptr<Capture> capture;
  std::vector<CUgraphNode> capture_ends;  // what the next captured node depends on

  bool is_legacy() const { return context->legacy_stream.get() == this; }
  bool blocks() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
};

inline bool Mark::reached() const { return !stream || stream->completed >= position; }

struct SharedEvent;

struct Event {
  std::shared_ptr<Context> context;
  unsigned flags = 0;
  Mark mark;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // of the latest record
  std::shared_ptr<SharedEvent> shared;                          // with other processes

  std::weak_ptr<Capture> capture;  // in which it was last recorded
  std::vector<CUgraphNode> capture_ends;
};

using Events = Handles<Event, CUevent>;

// Also takes the null stream and the two special handles.
std::shared_ptr<Stream> find_stream(CUstream handle);

template <class Predicate>
void wait_until(Predicate predicate) {
  std::unique_lock lock(driver().mutex, std::adopt_lock);
  driver().progress.wait(lock, predicate);
  lock.release();
}

// `at_once` lets the caller do the work itself, if nothing is ahead of it.
Mark submit(const std::shared_ptr<Stream>& stream, Stream::Task task, bool at_once = false);
Mark submit(const std::shared_ptr<Stream>& stream, const Operation& operation, bool at_once = false);

enum class Timing { asynchronous, blocking };

// Queues the operation, or captures it.
void enqueue(CUstream handle, const Operation& operation, Timing timing = Timing::asynchronous);

// The end of all that is queued now.
std::vector<Mark> queued_work(const Context& context);

// Wait, print what kernels wrote, and throw any fault.
void synchronize(Context& context);
void synchronize(const Mark& mark);
void flush_output(Context& context);

void record_event(CUevent handle, CUstream stream, unsigned flags);
// For an operation on an event: the task that does it.
Stream::Task event_task(const Operation& operation, const std::shared_ptr<Stream>& stream);

// Capture. These fail the call, and with it the capture, where CUDA forbids the call.
void capture_operation(Stream& stream, const Operation& operation);
void forbid_if_capturing(Stream& stream);
void forbid_unsafe_call();
void forbid_context_wait(const Context& context);

}  // namespace cuwhy::cpu
