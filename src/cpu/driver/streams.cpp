#include "cpu/driver/streams.h"

#include <algorithm>
#include <cstdio>

#include "cpu/driver/memory.h"
#include "cpu/engine/threads.h"

namespace cuwhy::cpu {
namespace {

using Streams = Handles<Stream, CUstream>;

constexpr int greatest_priority = -5;
constexpr size_t queue_limit = 1 << 14;

std::shared_ptr<Stream> make_stream(const std::shared_ptr<Context>& context, unsigned flags) {
  auto stream = std::make_shared<Stream>();
  stream->context = context;
  stream->id = ++driver().last_id;
  stream->flags = flags;
  return stream;
}

CUstream add_stream(const std::shared_ptr<Context>& context, unsigned flags) {
  CUstream handle = forever<Streams>().add(make_stream(context, flags));
  context->cleanups[handle] = [handle] { forever<Streams>().remove(handle); };
  return handle;
}

std::shared_ptr<Stream> thread_stream(const std::shared_ptr<Context>& context) {
  struct Known : std::map<std::pair<uint64_t, std::thread::id>, CUstream> {};
  CUstream& handle = forever<Known>()[{context->id, std::this_thread::get_id()}];
  if (handle == nullptr) handle = add_stream(context, CU_STREAM_DEFAULT);
  return forever<Streams>()[handle];
}

bool is_ready(const Stream::Task& task) { return std::ranges::all_of(task.after, &Mark::reached); }

// After a fault, the rest of a context's work is dropped.
void run_task(const std::shared_ptr<Stream>& stream, Stream::Task task) {
  Context& context = *stream->context;
  stream->working = true;
  wait_until([&] { return is_ready(task); });
  if (task.work && context.fault == CUDA_SUCCESS) {
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    try {
      const Unlocked unlocked;
      status = task.work();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `status` says it
    }
    if (context.fault == CUDA_SUCCESS) context.fault = status;
  }
  stream->working = false;
  if (++stream->completed == stream->submitted) context.busy_streams.erase(stream);
  stream->posted.notify_one();
  driver().progress.notify_all();
}

void serve(const std::shared_ptr<Stream>& stream) {
  std::unique_lock lock(forever<Driver>().mutex);
  const auto has_turn = [&] { return !stream->queue.empty() && !stream->working; };
  while (stream->posted.wait_for(lock, std::chrono::milliseconds(200), has_turn) || !stream->queue.empty()) {
    if (!has_turn()) continue;
    Stream::Task task = std::move(stream->queue.front());
    stream->queue.pop_front();
    run_task(stream, std::move(task));
  }
  stream->has_thread = false;
}

// The legacy stream and the blocking streams of its context wait for each other.
void add_implicit_waits(const std::shared_ptr<Stream>& stream, std::vector<Mark>& marks) {
  for (const std::shared_ptr<Stream>& other : stream->context->busy_streams)
    if (other != stream && ((stream->is_legacy() && other->blocks()) || (other->is_legacy() && stream->blocks())))
      marks.push_back({other, other->submitted});
}

std::vector<Mark> pending_work(CUstream handle) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  forbid_if_capturing(*stream);
  std::vector<Mark> marks{{stream, stream->submitted}};
  if (stream->is_legacy()) add_implicit_waits(stream, marks);
  return marks;
}

void report_fault(Context& context) {
  flush_output(context);
  context.sticky_error = context.fault;
  require(context.fault == CUDA_SUCCESS, context.fault);
}

// Work that the graph API has no node for here.
void enqueue_work(CUstream handle, const char* what, Work work) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  if (stream->capture) unsupported(std::string("capturing ") + what);
  submit(stream, Stream::Task{.work = std::move(work)});
}

template <class T>
void wait_for_value(CUstream handle, CUdeviceptr address, T value, unsigned flags) {
  require(address % sizeof(T) == 0);
  auto* const cell = reinterpret_cast<T*>(device_bytes(address, sizeof(T)));
  enqueue_work(handle, "a wait for a value", [=] {
    for (;; std::this_thread::sleep_for(std::chrono::microseconds(20))) {
      const T now = std::atomic_ref(*cell).load();
      const std::array holds{std::make_signed_t<T>(now - value) >= 0, now == value, (now & value) != 0,
                             static_cast<T>(~(now | value)) != 0};
      if (holds[flags % holds.size()]) return CUDA_SUCCESS;
    }
  });
}

template <class T>
void write_value(CUstream handle, CUdeviceptr address, T value) {
  require(address % sizeof(T) == 0);
  auto* const cell = reinterpret_cast<T*>(device_bytes(address, sizeof(T)));
  enqueue_work(handle, "a write of a value", [=] {
    std::atomic_ref(*cell).store(value);
    return CUDA_SUCCESS;
  });
}

void create_stream(CUstream* made, unsigned flags, int priority) {
  const std::shared_ptr<Context> context = current_context();
  require(made != nullptr && flags <= CU_STREAM_NON_BLOCKING);
  *made = add_stream(context, flags);
  forever<Streams>()[*made]->priority = std::clamp(priority, greatest_priority, 0);
}

}  // namespace

std::shared_ptr<Stream> find_stream(CUstream handle) {
  if (handle == nullptr) handle = per_thread_default_stream() ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_PER_THREAD) return thread_stream(current_context());
  if (handle == CU_STREAM_LEGACY) {
    const std::shared_ptr<Context> context = current_context();
    if (!context->legacy_stream) context->legacy_stream = make_stream(context, CU_STREAM_DEFAULT);
    return context->legacy_stream;
  }
  driver();
  std::shared_ptr<Stream> stream = forever<Streams>()[handle];
  require(stream->context->sticky_error == CUDA_SUCCESS, stream->context->sticky_error);
  return stream;
}

Mark submit(const std::shared_ptr<Stream>& stream, Stream::Task task, bool at_once) {
  add_implicit_waits(stream, task.after);
  const bool idle = stream->completed == stream->submitted;
  Mark mark{stream, ++stream->submitted};
  stream->context->busy_streams.insert(stream);
  if (at_once && idle && is_ready(task)) {
    run_task(stream, std::move(task));
    return mark;
  }
  stream->queue.push_back(std::move(task));
  stream->posted.notify_one();
  if (!std::exchange(stream->has_thread, true)) start_thread([stream] { serve(stream); });
  return mark;
}

Mark submit(const std::shared_ptr<Stream>& stream, const Operation& operation, bool at_once) {
  if (operation.on_submission) operation.on_submission();
  if (!operation.event) return submit(stream, Stream::Task{.work = operation.work}, at_once);
  return submit(stream, event_task(operation, stream), !operation.event->shared);
}

void enqueue(CUstream handle, const Operation& operation, Timing timing) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  if (stream->capture && timing == Timing::asynchronous) return capture_operation(*stream, operation);
  forbid_if_capturing(*stream);
  wait_until([&] { return stream->queue.size() < queue_limit; });
  const bool blocking = timing == Timing::blocking || operation.pageable;
  const Mark mark = submit(stream, operation, blocking);
  if (blocking) synchronize(mark);
}

void flush_output(Context& context) {
  Services& services = context.services;
  const std::lock_guard lock(services.mutex);
  if (!services.output.empty()) {
    std::fwrite(services.output.data(), 1, services.output.size(), stdout);
    std::fflush(stdout);
  }
  if (!services.errors.empty()) std::fputs(services.errors.c_str(), stderr);
  services.output.clear();
  services.errors.clear();
}

std::vector<Mark> queued_work(const Context& context) {
  std::vector<Mark> marks;
  marks.reserve(context.busy_streams.size());
  for (const std::shared_ptr<Stream>& stream : context.busy_streams) marks.push_back({stream, stream->submitted});
  return marks;
}

void synchronize(Context& context) {
  const std::vector<Mark> marks = queued_work(context);
  wait_until([&] { return std::ranges::all_of(marks, &Mark::reached); });
  report_fault(context);
}

void synchronize(const Mark& mark) {
  wait_until([&] { return mark.reached(); });
  if (mark.stream) report_fault(*mark.stream->context);
}

Operation host_operation(const CUDA_HOST_NODE_PARAMS& host) {
  require(host.fn != nullptr);
  Operation operation{.work = [host] {
    host.fn(host.userData);
    return CUDA_SUCCESS;
  }};
  operation.description.type = CU_GRAPH_NODE_TYPE_HOST;
  operation.description.host = {host.fn, host.userData};
  return operation;
}

namespace api {

void cuStreamCreate(CUstream* made, unsigned flags) { create_stream(made, flags, 0); }

void cuStreamCreateWithPriority(CUstream* made, unsigned flags, int priority) { create_stream(made, flags, priority); }

void cuStreamDestroy_v2(CUstream handle) {
  driver();
  forever<Streams>().remove(handle)->context->cleanups.erase(handle);
}

void cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  current_context();
  set_if_wanted(least, 0);
  set_if_wanted(greatest, greatest_priority);
}

void cuStreamGetPriority(CUstream handle, int* priority) { deref(priority) = find_stream(handle)->priority; }

void cuStreamGetFlags(CUstream handle, unsigned* flags) { deref(flags) = find_stream(handle)->flags; }

void cuStreamGetId(CUstream handle, unsigned long long* id) { deref(id) = find_stream(handle)->id; }

void cuStreamGetDevice(CUstream handle, CUdevice* ordinal) { deref(ordinal) = find_stream(handle)->context->device; }

void cuStreamGetCtx(CUstream handle, CUcontext* context) {
  deref(context) = driver().contexts.handle_of(find_stream(handle)->context.get());
}

void cuStreamGetCtx_v2(CUstream handle, CUcontext* context, CUgreenCtx* green) {
  set_if_wanted(context, driver().contexts.handle_of(find_stream(handle)->context.get()));
  set_if_wanted(green, nullptr);
}

void cuStreamGetAttribute(CUstream handle, CUstreamAttrID attribute, CUstreamAttrValue* value) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  deref(value) = stream->attributes[attribute];
  if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY) value->priority = stream->priority;
}

void cuStreamSetAttribute(CUstream handle, CUstreamAttrID attribute, const CUstreamAttrValue* value) {
  find_stream(handle)->attributes[attribute] = deref(value);
}

void cuStreamCopyAttributes(CUstream to, CUstream from) { find_stream(to)->attributes = find_stream(from)->attributes; }

void cuStreamQuery(CUstream handle) {
  const std::vector<Mark> marks = pending_work(handle);
  require(std::ranges::all_of(marks, &Mark::reached), CUDA_ERROR_NOT_READY);
  synchronize(marks.front());
}

void cuStreamSynchronize(CUstream handle) {
  for (const Mark& mark : pending_work(handle)) synchronize(mark);
}

void cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  enqueue(handle, host_operation({function, data}));
}

void cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data, unsigned flags) {
  require(callback != nullptr && flags == 0);
  forbid_if_capturing(*find_stream(handle));
  enqueue_work(handle, "a callback", [=] {
    callback(handle, CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
  });
}

void cuStreamWaitValue32_v2(CUstream handle, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  wait_for_value(handle, address, value, flags);
}

void cuStreamWaitValue64_v2(CUstream handle, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  wait_for_value(handle, address, value, flags);
}

void cuStreamWriteValue32_v2(CUstream handle, CUdeviceptr address, cuuint32_t value, unsigned) {
  write_value(handle, address, value);
}

void cuStreamWriteValue64_v2(CUstream handle, CUdeviceptr address, cuuint64_t value, unsigned) {
  write_value(handle, address, value);
}

}  // namespace api
}  // namespace cuwhy::cpu
