#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "cpu/driver/shared_file.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {

// Two counters that every process with the event maps: records that were queued, and records that were reached.
struct SharedEvent {
  explicit SharedEvent(SharedFile from)
      : file(std::move(from)),
        counters(static_cast<std::atomic<uint64_t>*>(
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0))) {
    require(counters != MAP_FAILED, CUDA_ERROR_MAP_FAILED);
  }
  SharedEvent(const SharedEvent&) = delete;
  SharedEvent& operator=(const SharedEvent&) = delete;
  ~SharedEvent() { munmap(counters, size); }

  std::atomic<uint64_t>& queued() const { return counters[0]; }
  std::atomic<uint64_t>& reached() const { return counters[1]; }
  CUresult wait_for(uint64_t count) const {
    while (reached() < count) std::this_thread::sleep_for(std::chrono::microseconds(100));
    return CUDA_SUCCESS;
  }

  static constexpr size_t size = 2 * sizeof(uint64_t);
  SharedFile file;
  std::atomic<uint64_t>* counters;
};

namespace {

using Clock = std::chrono::steady_clock;

std::shared_ptr<Event> find_event(CUevent handle) {
  driver();
  return forever<Events>()[handle];
}

CUevent add_event(const std::shared_ptr<Event>& event) {
  event->context = current_context();
  CUevent handle = forever<Events>().add(event);
  event->context->cleanups[handle] = [handle] { forever<Events>().remove(handle); };
  return handle;
}

// Waiting for a captured event draws the stream into that capture.
void join_capture(const std::shared_ptr<Stream>& stream, const Event& event, const std::shared_ptr<Capture>& capture) {
  require(!stream->is_legacy(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream->capture) {
    stream->capture = capture;
    capture->streams.push_back(stream);
  } else if (stream->capture != capture) {
    stream->capture->invalidated = capture->invalidated = true;
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_MERGE};
  }
  for (CUgraphNode node : event.capture_ends)
    if (std::ranges::count(stream->capture_ends, node) == 0) stream->capture_ends.push_back(node);
}

std::shared_ptr<Event> uncaptured_event(CUevent handle) {
  std::shared_ptr<Event> event = find_event(handle);
  if (const std::shared_ptr<Capture> capture = event->capture.lock()) {
    capture->invalidated = true;
    throw Failure{CUDA_ERROR_CAPTURED_EVENT};
  }
  return event;
}

}  // namespace

void record_event(CUevent handle, CUstream stream_handle, unsigned flags) {
  const std::shared_ptr<Stream> stream = find_stream(stream_handle);
  const Operation operation = event_operation(CU_GRAPH_NODE_TYPE_EVENT_RECORD, handle);
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  if (!stream->capture || flags == CU_EVENT_RECORD_EXTERNAL) return enqueue(stream_handle, operation);
  operation.event->capture = stream->capture;
  operation.event->capture_ends = stream->capture_ends;
}

Operation event_operation(CUgraphNodeType type, CUevent event) {
  Operation operation{.event = find_event(event)};
  operation.description.type = type;
  operation.description.eventRecord.event = event;
  return operation;
}

Stream::Task event_task(const Operation& operation, const std::shared_ptr<Stream>& stream) {
  Event& event = *operation.event;
  const std::shared_ptr<SharedEvent> shared = event.shared;
  if (operation.description.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    if (!shared) return {.after = {event.mark}};
    return {.work = [shared, count = shared->queued().load()] { return shared->wait_for(count); }};
  }
  event.capture.reset();
  event.mark = {stream, stream->submitted + 1};
  event.time = std::make_shared<Clock::time_point>();
  if (shared) ++shared->queued();
  return {.work = [shared, time = event.time] {
    *time = Clock::now();
    if (shared) ++shared->reached();
    return CUDA_SUCCESS;
  }};
}

namespace api {

void cuEventCreate(CUevent* made, unsigned flags) {
  const bool interprocess = (flags & CU_EVENT_INTERPROCESS) != 0;
  require(made != nullptr && flags < 2 * CU_EVENT_INTERPROCESS);
  require(!interprocess || (flags & CU_EVENT_DISABLE_TIMING) != 0);
  auto event = std::make_shared<Event>(Event{.flags = flags});
  if (interprocess) event->shared = std::make_shared<SharedEvent>(SharedFile::create(SharedEvent::size));
  *made = add_event(event);
}

void cuEventDestroy_v2(CUevent handle) {
  driver();
  const std::shared_ptr<Event> event = forever<Events>().remove(handle);
  event->context->cleanups.erase(handle);
}

void cuEventRecord(CUevent handle, CUstream stream) { record_event(handle, stream, 0); }

void cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags) { record_event(handle, stream, flags); }

void cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  const std::shared_ptr<Stream> stream = find_stream(stream_handle);
  const Operation operation = event_operation(CU_GRAPH_NODE_TYPE_WAIT_EVENT, handle);
  require(flags <= CU_EVENT_WAIT_EXTERNAL);
  if (const auto capture = operation.event->capture.lock()) return join_capture(stream, *operation.event, capture);
  if (!stream->capture || flags == CU_EVENT_WAIT_EXTERNAL) return enqueue(stream_handle, operation);
  if (!operation.event->mark.stream) return;
  stream->capture->invalidated = true;
  throw Failure{CUDA_ERROR_STREAM_CAPTURE_ISOLATION};
}

void cuEventQuery(CUevent handle) {
  const std::shared_ptr<Event> event = uncaptured_event(handle);
  require(event->mark.reached(), CUDA_ERROR_NOT_READY);
  require(!event->shared || event->shared->reached() >= event->shared->queued(), CUDA_ERROR_NOT_READY);
  synchronize(event->mark);
}

void cuEventSynchronize(CUevent handle) {
  const std::shared_ptr<Event> event = uncaptured_event(handle);
  synchronize(Mark(event->mark));
  const Unlocked unlocked;
  if (event->shared) event->shared->wait_for(event->shared->queued());
}

void cuEventElapsedTime_v2(float* milliseconds, CUevent first, CUevent second) {
  const std::array events{find_event(first), find_event(second)};
  for (const std::shared_ptr<Event>& event : events)
    require(event->time && (event->flags & CU_EVENT_DISABLE_TIMING) == 0, CUDA_ERROR_INVALID_HANDLE);
  for (const std::shared_ptr<Event>& event : events) require(event->mark.reached(), CUDA_ERROR_NOT_READY);
  synchronize(events[1]->mark);
  deref(milliseconds) = std::chrono::duration<float, std::milli>(*events[1]->time - *events[0]->time).count();
}

void cuIpcGetEventHandle(CUipcEventHandle* exported, CUevent handle) {
  const std::shared_ptr<Event> event = find_event(handle);
  require(event->shared != nullptr, CUDA_ERROR_INVALID_HANDLE);
  const SharedFile::Name name = event->shared->file.name();
  std::memcpy(&(deref(exported) = {}), &name, sizeof name);
}

void cuIpcOpenEventHandle(CUevent* opened, CUipcEventHandle exported) {
  SharedFile::Name name{};
  std::memcpy(static_cast<void*>(&name), &exported, sizeof name);
  deref(opened) =
      add_event(std::make_shared<Event>(Event{.flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING,
                                              .shared = std::make_shared<SharedEvent>(SharedFile::open(name))}));
}

}  // namespace api
}  // namespace cuwhy::cpu
