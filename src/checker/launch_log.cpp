#include "checker/launch_log.h"

#include <cstring>

#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr uint32_t graph_bit = 1U << 31;

struct Ring {
  std::vector<LaunchRef> records;
  uint32_t count = 0;
};

struct Log {
  std::mutex mutex;
  Ring streams, graphs;
};

// The driver queues about a thousand launches on a stream before it makes the caller wait.
size_t capacity(bool in_graph) { return in_graph ? 65536 : 4096; }

}  // namespace

std::span<const gpu::LoweredKernel::Parameter> LaunchRecord::parameters() const {
  return checked ? std::span(checked->layout->parameters) : kernel->parameters;
}

uint64_t LaunchRecord::word_at(uint32_t parameter, uint32_t offset) const {
  uint64_t word = 0;
  const auto [start, size] = parameters()[parameter];
  if (offset < size && start + size <= arguments.size())
    std::memcpy(&word, &arguments[start + offset], std::min<size_t>(size - offset, sizeof word));
  return word;
}

facts::Launch LaunchRecord::as_fact() const {
  facts::Launch launch = {kernel->name,       checked ? checked->layout->definition : facts::SourceLine(),
                          shape.grid,         shape.block,
                          shape.shared_bytes, {},
                          call.as_fact()};
  for (uint32_t index = 0; index < parameters().size(); index++) launch.arguments.push_back(word_at(index, 0));
  return launch;
}

void log_launch(const std::shared_ptr<LaunchRecord>& record, bool in_graph) {
  Log& log = forever<Log>();
  LaunchRef dropped;
  const std::lock_guard lock(log.mutex);
  Ring& ring = in_graph ? log.graphs : log.streams;
  // Serial 0 stands for "unknown".
  ring.count = ring.count % (graph_bit - 1) + 1;
  record->serial = ring.count | (in_graph ? graph_bit : 0);
  const size_t slot = ring.count % capacity(in_graph);
  if (slot >= ring.records.size()) ring.records.resize(slot + 1);
  dropped = std::exchange(ring.records[slot], record);
}

LaunchRef find_launch(uint32_t serial) {
  Log& log = forever<Log>();
  const std::lock_guard lock(log.mutex);
  const bool in_graph = (serial & graph_bit) != 0;
  const std::vector<LaunchRef>& records = (in_graph ? log.graphs : log.streams).records;
  const size_t slot = serial % capacity(in_graph);
  return slot < records.size() && records[slot] && records[slot]->serial == serial ? records[slot] : nullptr;
}

std::vector<LaunchRef> recent_launches() {
  Log& log = forever<Log>();
  const std::lock_guard lock(log.mutex);
  std::vector<LaunchRef> recent;
  for (const Ring* ring : {&log.streams, &log.graphs})
    for (size_t age = 0, size = ring->records.size(); age < size; age++)
      if (const LaunchRef& record = ring->records[(ring->count % size + size - age) % size]) recent.push_back(record);
  return recent;
}

}  // namespace cuwhy::checker
