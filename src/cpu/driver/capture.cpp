// Stream capture, and the calls that it forbids.
#include <algorithm>

#include "cpu/driver/graphs.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

struct Captures : std::vector<std::shared_ptr<Capture>> {};

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Fails the call, and the captures, if there are any of which `predicate` holds.
template <class Predicate>
void forbid_during(CUresult status, Predicate predicate) {
  bool found = false;
  for (const std::shared_ptr<Capture>& capture : forever<Captures>())
    if (predicate(*capture)) found = capture->invalidated = true;
  require(!found, status);
}

bool holds_up_legacy_stream(const Capture& capture, const Stream& legacy) {
  return std::ranges::any_of(capture.streams,
                             [&](const auto& stream) { return stream->blocks() && stream->context == legacy.context; });
}

void begin(CUstream handle, const std::shared_ptr<Graph>& graph, CUstreamCaptureMode mode) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!stream->is_legacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  stream->capture = forever<Captures>().emplace_back(std::make_shared<Capture>(
      Capture{graph ? graph : make_graph(), ++driver().last_id, mode, std::this_thread::get_id(), {stream}}));
}

// Whether the work of every stream that took part leads to the end of the first.
bool is_joined(const Capture& capture) {
  std::set<CUgraphNode> reached;
  for (std::vector<CUgraphNode> pending = capture.streams.front()->capture_ends; !pending.empty();) {
    CUgraphNode node = pending.back();
    pending.pop_back();
    if (reached.insert(node).second) std::ranges::copy(find_node(node)->dependencies, std::back_inserter(pending));
  }
  return std::ranges::all_of(capture.streams, [&](const std::shared_ptr<Stream>& stream) {
    return std::ranges::all_of(stream->capture_ends, [&](CUgraphNode node) { return reached.contains(node); });
  });
}

void describe(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id = nullptr, CUgraph* graph = nullptr,
              const CUgraphNode** ends = nullptr, size_t* count = nullptr) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  const auto conflicts = [&](const auto& capture) { return holds_up_legacy_stream(*capture, *stream); };
  require(!stream->is_legacy() || std::ranges::none_of(forever<Captures>(), conflicts),
          CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  deref(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!stream->capture) return;
  *status = stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  set_if_wanted(id, stream->capture->id);
  set_if_wanted(graph, Graphs::handle_of(stream->capture->graph.get()));
  set_if_wanted(ends, stream->capture_ends.data());
  set_if_wanted(count, stream->capture_ends.size());
}

void update_ends(CUstream handle, const CUgraphNode* nodes, size_t count, unsigned flags) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(count == 0 || nodes != nullptr);
  std::vector<CUgraphNode> ends(nodes, nodes + count);
  for (CUgraphNode node : ends) require(find_node(node)->graph == stream->capture->graph.get());
  for (CUgraphNode node : stream->capture_ends)
    if (flags != CU_STREAM_SET_CAPTURE_DEPENDENCIES && std::ranges::count(ends, node) == 0) ends.push_back(node);
  stream->capture_ends = ends;
}

}  // namespace

void capture_operation(Stream& stream, const Operation& operation) {
  require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  stream.capture_ends = {add_node(*stream.capture->graph, stream.capture_ends, operation)};
}

void forbid_if_capturing(Stream& stream) {
  forbid_during(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                [&](const Capture& capture) { return &capture == stream.capture.get(); });
  if (stream.is_legacy())
    forbid_during(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                  [&](const Capture& capture) { return holds_up_legacy_stream(capture, stream); });
}

void forbid_unsafe_call() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  forbid_during(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [](const Capture& capture) {
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
}

void forbid_context_wait(const Context& context) {
  forbid_during(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                [&](const Capture& capture) { return capture.streams.front()->context.get() == &context; });
}

namespace api {

void cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) { begin(handle, nullptr, mode); }

void cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData*,
                                 size_t count, CUstreamCaptureMode mode) {
  begin(handle, forever<Graphs>()[graph], mode);
  update_ends(handle, after, count, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

void cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  const std::shared_ptr<Capture> capture = stream->capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  forbid_during(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                [&](const Capture& other) { return &other == capture.get() && other.streams.front() != stream; });
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  const bool joined = is_joined(*capture);
  for (const std::shared_ptr<Stream>& member : std::exchange(capture->streams, {})) {
    member->capture = nullptr;
    member->capture_ends.clear();
  }
  std::erase(forever<Captures>(), capture);
  set_if_wanted(graph, nullptr);
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  set_if_wanted(graph, Graphs::handle_of(capture->graph.get()));
}

void cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  require(deref(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, thread_mode);
}

void cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) { describe(handle, status); }

void cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                               const CUgraphNode** ends, const CUgraphEdgeData** data, size_t* count) {
  describe(handle, status, id, graph, ends, count);
  set_if_wanted(data, nullptr);
}

void cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode* nodes, const CUgraphEdgeData*, size_t count,
                                          unsigned flags) {
  update_ends(handle, nodes, count, flags);
}

// The versions of CUDA 11 and 12.
#undef cuStreamGetCaptureInfo
#undef cuStreamUpdateCaptureDependencies

void cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id) {
  describe(handle, status, id);
}

void cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                               const CUgraphNode** ends, size_t* count) {
  describe(handle, status, id, graph, ends, count);
}

void cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode* nodes, size_t count, unsigned flags) {
  update_ends(handle, nodes, count, flags);
}

}  // namespace api
}  // namespace cuwhy::cpu
