#include "checker/streams.h"

#include <pthread.h>

#include <deque>
#include <unordered_map>

#include "checker/guards.h"
#include "checker/past.h"
#include "checker/stream_races.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr int64_t tests_for_a_call = 4096, most_steps = 20000, steps_earned_by_a_call = 2;

struct Stream {
  enum class Kind { legacy, blocking, non_blocking };
  Kind kind = Kind::legacy;
  Past past;
};

struct Pending {
  uint64_t serial;
  Stream::Kind stream;
  Batch batch;
};

const char* help_for(Stream::Kind a, Stream::Kind b) {
  if (a == Stream::Kind::legacy || b == Stream::Kind::legacy)
    return "a non-blocking stream and the default stream do not wait for each other: use one stream for both, or "
           "order them with cudaEventRecord and cudaStreamWaitEvent";
  return "use one stream for both, or call cudaEventRecord after the first and cudaStreamWaitEvent before the second";
}

class Order {
 public:
  std::mutex mutex;
  std::unordered_map<const void*, Past> events;  // and executable graphs
  std::unordered_map<const void*, Stream> streams;
  uint64_t latest = 0;

  // With the waits that the default stream implies at this point.
  Stream& stream_of(CUstream handle) {
    if (!handle || handle == CU_STREAM_LEGACY) {
      legacy_.past.join(blocking_);
      return legacy_;
    }
    // What a capture records does not run yet, and asking for the stream's flags would invalidate it.
    if (is_capturing(handle)) return captured_ = {Stream::Kind::non_blocking};
    const bool is_threads = handle == CU_STREAM_PER_THREAD;
    const auto [entry, is_new] = streams.try_emplace(is_threads ? reinterpret_cast<void*>(pthread_self()) : handle);
    Stream& stream = entry->second;
    if (unsigned flags = 0; is_new) {
      if (!is_threads) DRIVER(cuStreamGetFlags)(handle, &flags);
      stream.kind = (flags & CU_STREAM_NON_BLOCKING) != 0 ? Stream::Kind::non_blocking : Stream::Kind::blocking;
    }
    if (stream.kind == Stream::Kind::blocking) stream.past.join(legacy_.past);
    return stream;
  }

  void join(Stream& stream, const Past& past) {
    stream.past.join(past);
    if (stream.kind == Stream::Kind::blocking) blocking_.join(stream.past);
  }

  void advance(Stream& stream, bool may_wait) {
    Past step;
    step.add(++latest);
    if (may_wait) step.hidden_wait = latest;
    join(stream, step);
    if (latest % Past::window == 0) host_has_seen({});
  }

  void hide(Stream& stream) {
    host_has_seen(stream.past);
    advance(stream, true);
  }

  // The host has waited for all that the stream holds.
  void end(Stream& stream) {
    host_has_seen(stream.past);
    stream.past.hidden_wait = 0;
    if (&stream == &legacy_) blocking_.hidden_wait = 0;
  }

  void end_all() {
    all_ended_ = latest;
    host_has_seen(Past::all_up_to(latest));
  }

  // It has waited, or may have been told.
  void host_has_seen(const Past& past) {
    host_.join(past);
    std::erase_if(pending_, [&](const Pending& each) { return has_ended(each.serial); });
    lift_guards([&](uint64_t serial) { return has_ended(serial); });
  }

  void submit(const Batch& batch, Stream& stream) {
    advance(stream, std::ranges::any_of(*batch, &Operation::may_wait));
    const bool is_known = stream.past.hidden_wait <= all_ended_;
    if (is_known) compare_with_pending(*batch, stream);
    if (is_known || batch->front().is_free) pending_.push_back({latest, stream.kind, batch});
    if (std::ranges::any_of(*batch, &Operation::may_signal_host)) return host_has_seen(stream.past);
    for (const Operation& each : *batch)
      if (is_known && !each.launch && !each.is_free) guard_host_side(each, latest);
  }

 private:
  bool has_ended(uint64_t serial) const { return serial + Past::window <= latest || host_.has(serial); }

  void compare_with_pending(std::vector<Operation>& batch, Stream& stream) {
    effort_ = {tests_for_a_call, std::min(effort_.steps + steps_earned_by_a_call, most_steps)};
    std::vector<Region> reused;
    for (auto other = pending_.rbegin(); other != pending_.rend() && !has_ended(other->serial); ++other) {
      if (other->batch->front().is_free) {
        reused.push_back(other->batch->front().transfer.to);
        continue;
      }
      if (stream.past.has(other->serial)) continue;
      for (Operation& earlier : *other->batch)
        for (Operation& later : batch) {
          const Relation relation = compare(earlier, later, reused, help_for(other->stream, stream.kind), effort_);
          if (relation == Relation::flag) join(stream, Past::all_up_to(other->serial));
          if (relation != Relation::apart || effort_.tests < 0) return;
        }
    }
  }

  Stream legacy_, captured_;
  Past blocking_, host_;
  uint64_t all_ended_ = 0;
  std::deque<Pending> pending_;  // oldest first
  Effort effort_ = {0, most_steps};
};

template <class Work>
void with_order(Work work) {
  if (!checks().streams) return;
  Order& order = forever<Order>();
  const std::lock_guard lock(order.mutex);
  work(order);
}

template <class Source>
Batch batch_of(std::span<const Source> sources) {
  return std::make_shared<std::vector<Operation>>(sources.begin(), sources.end());
}

}  // namespace

void note_launch(const LaunchRef& launch, CUstream stream) {
  with_order([&](Order& order) { order.submit(batch_of(std::span(&launch, 1)), order.stream_of(stream)); });
}

void note_transfers(std::span<const Transfer> transfers) {
  if (!checks().streams) return;
  const Batch batch = batch_of(transfers);
  const bool has_ended = std::ranges::all_of(transfers, &Transfer::host_waits);
  with_order([&](Order& order) {
    Stream& stream = order.stream_of(transfers.front().stream);
    order.submit(batch, stream);
    if (has_ended) order.end(stream);
  });
}

void note_batch(const Batch& batch, CUstream stream, CUgraphExec executable) {
  with_order([&](Order& order) {
    Stream& own = order.stream_of(stream);
    order.join(own, order.events[executable]);
    if (!batch) order.hide(own);
    if (batch && !batch->empty()) order.submit(batch, own);
    order.events[executable] = own.past;
  });
}

void note_free_in_stream(uint64_t address, CUstream stream) {
  const AllocationRef freed = allocations().find(address);
  if (!checks().streams || !freed || !freed->is_live() || freed->address != address || is_capturing(stream)) return;
  const Batch batch = batch_of(std::span(freed.get(), 1));
  with_order([&](Order& order) { order.submit(batch, order.stream_of(stream)); });
}

void note_hidden_order(CUstream stream) {
  with_order([&](Order& order) { order.hide(order.stream_of(stream)); });
}

void note_private_event(CUevent event) {
  with_order([&](Order& order) { order.events[event] = {}; });
}

void forget_handle(const void* handle) {
  with_order([&](Order& order) {
    order.events.erase(handle);
    order.streams.erase(handle);
  });
}

void note_record(CUevent event, CUstream stream) {
  with_order([&](Order& order) {
    const Stream& own = order.stream_of(stream);
    order.events.contains(event) ? void(order.events[event] = own.past) : order.host_has_seen(own.past);
  });
}

void note_record_of_all(CUevent event) {
  with_order([&](Order& order) {
    order.events.erase(event);
    order.host_has_seen(Past::all_up_to(order.latest));
  });
}

void note_stream_waits(CUstream stream, CUevent event) {
  with_order([&](Order& order) {
    Stream& own = order.stream_of(stream);
    order.events.contains(event) ? order.join(own, order.events[event]) : order.advance(own, true);
  });
}

// What other threads submit during the call is not waited for.
CUresult wait_for(CUstream stream, const Wait& call) {
  Past awaited;
  uint64_t latest = 0;
  with_order([&](Order& order) {
    awaited = order.stream_of(stream).past;
    latest = order.latest;
  });
  const CUresult status = call();
  if (status == CUDA_ERROR_NOT_READY) return status;
  with_order([&](Order& order) {
    order.latest == latest ? order.end(order.stream_of(stream)) : order.host_has_seen(awaited);
  });
  return status;
}

CUresult wait_for(CUevent event, const Wait& call) {
  Past awaited;
  with_order([&](Order& order) { awaited = order.events.contains(event) ? order.events[event] : Past(); });
  const CUresult status = call();
  if (status != CUDA_ERROR_NOT_READY) with_order([&](Order& order) { order.host_has_seen(awaited); });
  return status;
}

void note_all_ends() {
  with_order([](Order& order) { order.end_all(); });
}

}  // namespace cuwhy::checker
