#include "checker/tracking.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "checker/unchecked.h"
#include "checker/written.h"
#include "facts/channel.h"

namespace cuwhy::checker {
namespace {

constexpr uint64_t most_shared_slots = 4096, most_shared_cell_bytes = 64 << 20;
// The driver may pad shared memory before its dynamic part.
constexpr uint64_t shared_slack = 1024;

uint64_t rounded_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

class WatchMaker {
 public:
  WatchMaker(const LaunchRecord& launch, Context& context, TrackedLaunch& tracked)
      : launch_(launch), usage_(launch.checked->twin->lowered.usage), context_(context), tracked_(tracked) {}

  // Gives whether anything is left to watch.
  bool choose_arrays() {
    for (const ShadowNeeds::Array& array : tracked_.needs.arrays) {
      const WrittenShadow written =
          array.unwritten ? written_shadow(context_, array.bounds, array.use.writes) : WrittenShadow();
      if (written.lacked_room)
        note_partly_checked(*launch_.kernel, "some arrays were not checked for unset values, for lack of memory");
      if (!written.buffer && !array.races) continue;
      const auto shift = static_cast<uint32_t>(std::countr_zero(array.use.granule));
      const uint64_t granules = ((array.bounds.high - 1) >> shift) - (array.bounds.low >> shift) + 1;
      arrays_.push_back({array.bounds, 0, written.address, array.races ? granules : 0, shift});
      global_cells_ += arrays_.back().granules;
      reads_unwritten_ |= written.buffer && array.use.reads;
      tracked_.header.wanted |= array.wanted;
      tracked_.shadows.push_back(written.buffer);
    }
    if (tracked_.needs.shared) tracked_.header.wanted |= gpu::wants_shared;
    if (tracked_.needs.frame) tracked_.header.wanted |= gpu::wants_frame;
    return tracked_.header.wanted != 0;
  }

  bool upload(CUstream stream) {
    const uint64_t blocks = uint64_t{launch_.shape.grid[0]} * launch_.shape.grid[1] * launch_.shape.grid[2];
    const uint64_t shared_cell_bytes = tracked_.needs.shared ? lay_out_shared(blocks) : 0;
    const uint64_t numbered = usage_.has_releases ? std::min<uint64_t>(blocks, gpu::block_numbers) : 0;
    const uint64_t warps = numbered * ((launch_.shape.threads_in_block() + 31) / 32);
    tracked_.arena = take_arena(context_, stream, numbered * sizeof(gpu::BlockOrder) + warps * sizeof(gpu::Releases),
                                shared_cell_bytes + global_cells_ * sizeof(gpu::PackedCell));
    if (!tracked_.arena || tracked_.arena->cell_bytes < shared_cell_bytes) return false;
    const Arena& arena = *tracked_.arena;
    watch_.count = arrays_.size();
    watch_.tag = arena.tag;
    watch_.finds_races = checks().races ? 1 : 0;
    watch_.blocks = numbered != 0 ? arena.orders() : 0;
    watch_.warps = arena.orders() + numbered * sizeof(gpu::BlockOrder);
    watch_.shared_cells = arena.cells();
    place_cells(arena.cells() + shared_cell_bytes, (arena.cell_bytes - shared_cell_bytes) / sizeof(gpu::PackedCell));

    std::string bytes(reinterpret_cast<const char*>(&watch_), sizeof watch_);
    bytes.append(reinterpret_cast<const char*>(arrays_.data()), arrays_.size() * sizeof(gpu::Watched));
    tracked_.header.watch = arena.watch();
    const OwnWork work(context_.handle);
    return bytes.size() <= Arena::watch_bytes &&
           DRIVER(cuMemcpyHtoDAsync_v2)(arena.watch(), bytes.data(), bytes.size(), stream) == CUDA_SUCCESS;
  }

 private:
  // Gives the bytes of its cells.
  uint64_t lay_out_shared(uint64_t blocks) {
    const uint64_t bytes = function_attribute(tracked_.kernel->function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) +
                           uint64_t{launch_.shape.shared_bytes};
    if (bytes == 0) return 0;
    watch_.shared_bytes = rounded_up(bytes + shared_slack, gpu::padding_reach);
    watch_.shared_shift = std::countr_zero(usage_.shared.granule);
    watch_.shared_starts_unset = checks().init && !usage_.shared.is_blind ? 1 : 0;
    const uint64_t slot_bytes = (watch_.shared_bytes >> watch_.shared_shift) * sizeof(gpu::PackedCell);
    if (usage_.blocks_are_alike && !usage_.shared.varies && !reads_unwritten_) blocks = 1;
    watch_.shared_slots =
        std::max<uint64_t>(std::min({blocks, most_shared_slots, most_shared_cell_bytes / slot_bytes}), 1);
    watch_.shared_blocks = std::min(blocks, uint64_t{watch_.shared_slots} * gpu::block_numbers);
    return watch_.shared_slots * slot_bytes;
  }

  // Where the cells do not all fit, the small arrays get theirs, and the others share what is left.
  void place_cells(uint64_t address, uint64_t room) {
    if (room < global_cells_)
      note_partly_checked(*launch_.kernel, "only the start of large arrays was checked for races, for lack of memory");
    std::vector<gpu::Watched*> by_size;
    by_size.reserve(arrays_.size());
    for (gpu::Watched& array : arrays_) by_size.push_back(&array);
    std::ranges::sort(by_size, {}, &gpu::Watched::granules);
    for (size_t index = 0; index < by_size.size(); index++) {
      gpu::Watched& array = *by_size[index];
      if (room < global_cells_) array.granules = std::min(array.granules, room / (by_size.size() - index));
      array.cells = address;
      address += array.granules * sizeof(gpu::PackedCell);
      room -= array.granules;
      global_cells_ -= array.granules;
    }
  }

  const LaunchRecord& launch_;
  const plan::Usage& usage_;
  Context& context_;
  TrackedLaunch& tracked_;
  gpu::Watch watch_ = {};
  std::vector<gpu::Watched> arrays_;
  uint64_t global_cells_ = 0;
  bool reads_unwritten_ = false;
};

Result<std::optional<TrackedLaunch>> try_tracking(const LaunchRecord& launch, Context& context,
                                                  std::optional<CUstream> stream) {
  const gpu::Lowered& lowered = launch.checked->twin->lowered;
  if (!lowered.usage.obstacle.empty()) return failure(lowered.usage.obstacle);
  if (!stream) return failure("it runs in a graph");
  if (!lowered.own_variables.empty() && lowered.usage.variables.writes)
    return failure("it writes variables that the driver does not reveal");
  TrackedLaunch tracked = {.needs = shadow_needs(launch)};
  if (tracked.needs.has_too_many_arrays)
    note_partly_checked(
        *launch.kernel,
        "it loads pointers, and there are too many arrays to check them all for races and unset values");
  if (tracked.needs.is_empty()) return std::nullopt;
  WatchMaker maker(launch, context, tracked);
  if (!maker.choose_arrays()) return std::nullopt;
  const Result<std::shared_ptr<CheckedKernel>>& twin = checked_version(*launch.kernel, context, Purpose::tracking);
  if (!twin) return failure(twin.error());
  tracked.kernel = *twin;
  if (!maker.upload(*stream)) return failure("the device has no room for the shadows");
  return tracked;
}

}  // namespace

std::optional<TrackedLaunch> track(const LaunchRecord& launch, Context& context, std::optional<CUstream> stream) {
  if (!checks().races && !checks().init) return std::nullopt;
  Result<std::optional<TrackedLaunch>> tracked = try_tracking(launch, context, stream);
  if (tracked) return std::move(*tracked);
  note_untracked(launch, tracked.error());
  return std::nullopt;
}

void note_untracked(const LaunchRecord& launch, std::string_view reason) {
  assume_outputs_written(launch);
  note_partly_checked(*launch.kernel, fmt::format("no check for races or unset values, since {}", reason));
}

bool give_up_shadows() {
  give_up_arenas();
  if (free_unused_shadows()) return true;
  if (!holds_shadows()) return false;
  assume_all_written();
  facts::send({facts::new_id(), facts::Limitation{"the program needed the memory of the shadows, so arrays that "
                                                  "existed then were no longer checked for unset values"}});
  return free_unused_shadows();
}

}  // namespace cuwhy::checker
