#include "checker/context.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "checker/lifetime.h"
#include "checker/memory.h"
#include "checker/twins.h"
#include "facts/channel.h"
#include "facts/obstacle.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr size_t least_table_buffer = 1 << 20, most_table_buffers = 8;

struct Contexts {
  std::mutex mutex;
  std::vector<std::shared_ptr<Context>> all;
};

}  // namespace

Context::Context(CUcontext handle) : handle(handle), id(facts::new_id()) {}

Result<uint64_t> Context::state_address() {
  const std::lock_guard lock(mutex_);
  if (doorbell_) return state_;
  void* doorbell = nullptr;
  CUdeviceptr doorbell_on_device = 0;
  CUresult status = stream_ ? CUDA_SUCCESS : DRIVER(cuStreamCreate)(&stream_, CU_STREAM_NON_BLOCKING);
  if (status == CUDA_SUCCESS && state_ == 0)
    status = with_room([&] { return DRIVER(cuMemAlloc_v2)(&state_, sizeof(gpu::State)); });
  if (status == CUDA_SUCCESS) status = DRIVER(cuMemsetD32Async)(state_, 0, sizeof(gpu::State) / 4, stream_);
  if (status == CUDA_SUCCESS) status = DRIVER(cuMemHostAlloc)(&doorbell, getpagesize(), CU_MEMHOSTALLOC_DEVICEMAP);
  if (status == CUDA_SUCCESS) status = DRIVER(cuMemHostGetDevicePointer_v2)(&doorbell_on_device, doorbell, 0);
  if (status == CUDA_SUCCESS)
    status = write(state_ + offsetof(gpu::State, doorbell), &doorbell_on_device, sizeof doorbell_on_device);
  if (status != CUDA_SUCCESS)
    return failure("cuwhy could not get its own memory on the device: " + Call().describe(status));
  *static_cast<uint32_t*>(doorbell) = 0;
  doorbell_ = static_cast<uint32_t*>(doorbell);
  start_watching();
  return state_;
}

CUresult Context::write(uint64_t address, const void* bytes, size_t size) {
  const CUresult status = DRIVER(cuMemcpyHtoDAsync_v2)(address, bytes, size, stream_);
  return status == CUDA_SUCCESS ? DRIVER(cuStreamSynchronize)(stream_) : status;
}

CUresult Context::read(void* bytes, uint64_t address, size_t size) {
  const CUresult status = DRIVER(cuMemcpyDtoHAsync_v2)(bytes, address, size, stream_);
  return status == CUDA_SUCCESS ? DRIVER(cuStreamSynchronize)(stream_) : status;
}

// Running kernels still read old tables, so none is overwritten. Now and then we wait for them, and free the lot.
uint64_t Context::take_table_room(size_t bytes) {
  if (table_used_ + bytes > table_room_) {
    if (table_buffers_.size() >= most_table_buffers && !any_capture()) {
      const auto idle =
          std::ranges::partition(table_buffers_, [](const auto& buffer) { return buffer.use_count() > 1; });
      DRIVER(cuCtxSynchronize)();
      for (const auto& buffer : idle) DRIVER(cuMemFree_v2)(*buffer);
      table_buffers_.erase(idle.begin(), idle.end());
    }
    CUdeviceptr buffer = 0;
    table_room_ = table_used_ = 0;
    const size_t room = std::max(least_table_buffer, 2 * bytes);
    if (with_room([&] { return DRIVER(cuMemAlloc_v2)(&buffer, room); }) != CUDA_SUCCESS) return 0;
    table_buffers_.push_back(std::make_shared<CUdeviceptr>(buffer));
    table_room_ = room;
  }
  return *table_buffers_.back() + std::exchange(table_used_, table_used_ + bytes);
}

const Context::TableUse& Context::refresh(Snapshot& snapshot, bool with_pending_frees) {
  const uint64_t version = allocations().version();
  if (snapshot.version == version) return snapshot.use;
  const OwnWork work(handle);
  // The header takes the place of one entry, and an empty entry at address 0 ends every search.
  static_assert(sizeof(gpu::Table) == sizeof(gpu::Bounds));
  std::vector<gpu::Bounds> entries = allocations().live_ranges(with_pending_frees);
  entries.insert(entries.begin(), 2, {});
  const size_t bytes = entries.size() * sizeof(gpu::Bounds);
  const uint64_t address = take_table_room(bytes);
  const gpu::Table header = {reinterpret_cast<const gpu::Table*>(address), static_cast<uint32_t>(entries.size() - 1),
                             static_cast<uint32_t>(device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS))};
  std::memcpy(entries.data(), &header, sizeof header);
  snapshot = address != 0 && write(address, entries.data(), bytes) == CUDA_SUCCESS
                 ? Snapshot{version, {address, table_buffers_.back()}}
                 : Snapshot{};
  return snapshot.use;
}

Context::TableUse Context::table() {
  const std::lock_guard lock(mutex_);
  return refresh(exact_, false);
}

// An earlier launch may still be running, and may use what has since been freed further down its stream.
void Context::publish_table() {
  const std::lock_guard lock(mutex_);
  if (shared_.version == allocations().version()) return;
  const Snapshot before = shared_;
  const OwnWork work(handle);
  const uint64_t address = refresh(shared_, true).pointer;
  if (address != 0) write(current_table_pointer(), &address, sizeof address);
  if (address == 0) shared_ = before;
}

void Context::widen_stack() {
  const std::lock_guard lock(mutex_);
  size_t asked = 0;
  if (any_capture() || DRIVER(cuCtxGetLimit)(&asked, CU_LIMIT_STACK_SIZE) != CUDA_SUCCESS || asked == stack_bytes_)
    return;
  // Every thread that the GPU can hold gets that much, so there may be no room for the first choice.
  for (const size_t factor : {6, 3, 2})
    if (DRIVER(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, factor * asked) == CUDA_SUCCESS) break;
  DRIVER(cuCtxGetLimit)(&stack_bytes_, CU_LIMIT_STACK_SIZE);
}

uint64_t Context::add(const std::shared_ptr<Twin>& twin) {
  const std::lock_guard lock(mutex_);
  twins_[sites_] = twin;
  return std::exchange(sites_, sites_ + twin->lowered.sites.size() + 1);
}

void Context::unload_twins_of(const void* image) {
  std::vector<std::shared_ptr<Twin>> unloaded;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [first_site, twin] : twins_)
      if (twin->image == image) unloaded.push_back(twin);
  }
  if (unloaded.empty()) return;
  const OwnWork work(handle);
  for (const auto& twin : unloaded) DRIVER(cuModuleUnload)(twin->module);
  collect(false);
  const std::lock_guard lock(mutex_);
  std::erase_if(twins_, [&](const auto& entry) { return entry.second->image == image; });
}

void Context::collect(bool for_the_last_time) {
  const std::lock_guard collecting(collecting_);
  if (closed_ || !doorbell_) return;
  const bool has_work = *doorbell_ != 0 || (for_the_last_time && !reporter_.is_empty());
  if (has_work) *doorbell_ = 0;
  if (for_the_last_time) {
    closed_ = true;
    doorbell_ = nullptr;
  }
  if (!has_work) return;

  const OwnWork work(handle);
  constexpr size_t batch = 16;
  std::array<gpu::Record, batch> records;
  for (size_t first = 0; first < gpu::most_records; first += batch) {
    if (read(records.data(), state_ + offsetof(gpu::State, records) + first * sizeof(gpu::Record), sizeof records) !=
        CUDA_SUCCESS)
      return;
    for (const gpu::Record& record : records) {
      if (record.key == 0) return;
      std::unique_lock lock(mutex_);
      const auto after = twins_.upper_bound(record.key >> gpu::key_site_shift);
      const std::shared_ptr<Twin> twin = after == twins_.begin() ? nullptr : std::prev(after)->second;
      lock.unlock();
      if (record.ready != 0 && twin) reporter_.report(record, *twin);
    }
  }
  if (for_the_last_time)
    facts::report_obstacle(fmt::format("kernels fail at more than {} places; the rest were suppressed but not recorded",
                                       gpu::most_records),
                           "fix these and run again");
}

std::shared_ptr<Context> find_context(CUcontext handle) {
  Contexts& contexts = forever<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  const auto found = std::ranges::find(contexts.all, handle, &Context::handle);
  return found == contexts.all.end() ? nullptr : *found;
}

std::shared_ptr<Context> this_context() {
  CUcontext handle = current_context();
  if (!handle) return nullptr;
  Contexts& contexts = forever<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  const auto found = std::ranges::find(contexts.all, handle, &Context::handle);
  return found != contexts.all.end() ? *found : contexts.all.emplace_back(std::make_shared<Context>(handle));
}

std::vector<std::shared_ptr<Context>> all_contexts() {
  Contexts& contexts = forever<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  return contexts.all;
}

void forget_context(CUcontext handle) {
  Contexts& contexts = forever<Contexts>();
  const std::lock_guard lock(contexts.mutex);
  std::erase_if(contexts.all, [&](const auto& context) { return context->handle == handle; });
}

void collect_faults() {
  for (const auto& context : all_contexts()) context->collect(false);
}

}  // namespace cuwhy::checker
