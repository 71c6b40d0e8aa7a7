#include "checker/operations.h"

#include <algorithm>

#include "checker/indexing.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using facts::Direction;
using facts::Memory;
using plan::Formulas;

// The driver gives graphs the same addresses, and others order what is imported, both in ways that we cannot see.
bool is_followed(const AllocationRef& owner) {
  return owner && owner->state != Allocation::State::released && owner->memory != Memory::graph &&
         owner->memory != Memory::imported;
}

// Of NVIDIA's and the frameworks' kernels, only those that communicate wait for others.
bool may_do_anything(const LaunchRecord& launch) {
  if (launch.checked) return formulas_of(launch).omits_accesses;
  const std::string& name = launch.kernel->name;
  return !launch.call.is_vendors() || name.find("nccl") != std::string::npos || name.find("shmem") != std::string::npos;
}

// Streams repeat their launches.
std::shared_ptr<const plan::Footprint> footprint_of(const LaunchRecord& launch) {
  constexpr size_t most_remembered = 1024;
  using Key = std::tuple<std::shared_ptr<CheckedKernel>, facts::Dim3, facts::Dim3, std::vector<uint64_t>>;
  struct Footprints : std::mutex, std::map<Key, std::shared_ptr<const plan::Footprint>> {};
  const plan::LaunchInputs inputs = inputs_of(launch);
  Footprints& known = forever<Footprints>();
  const std::lock_guard<std::mutex> lock(known);
  if (known.size() == most_remembered) known.clear();
  auto& footprint = known[{launch.checked, inputs.grid, inputs.block, inputs.values}];
  if (!footprint) footprint = std::make_shared<plan::Footprint>(plan::footprint_of(formulas_of(launch), inputs));
  return footprint;
}

bool is_global(const Formulas::Access& access) { return access.space != ptx::Space::shared; }

}  // namespace

Operation::Operation(LaunchRef launch) : call(launch->call), launch(std::move(launch)), context_(current_context()) {}

Operation::Operation(const Transfer& transfer) : call(this_call()), transfer(transfer) {}

Operation::Operation(const Allocation& freed)
    : call(this_call()),
      transfer{Transfer::Kind::set, {Region::Kind::device, freed.address, freed.size}},
      is_free(true) {}

bool Operation::may_wait() const {
  if (!launch || may_do_anything(*launch)) return launch != nullptr;
  if (!launch->checked) return false;
  const std::vector<Formulas::Access>& accesses = formulas_of(*launch).accesses;
  std::shared_ptr<const plan::Footprint> footprint;
  for (size_t index = 0; index < accesses.size(); index++) {
    const Formulas::Access& access = accesses[index];
    if (!is_global(access) || !access.is_atomic || access.direction == Direction::write || access.loop < 0) continue;
    if (!footprint) footprint = footprint_of(*launch);
    if (!footprint->accesses[index].is_complete) return true;
  }
  return false;
}

bool Operation::may_signal_host() const {
  if (!launch) return transfer.kind == Transfer::Kind::stream_write;
  if (may_do_anything(*launch)) return true;
  return launch->checked && std::ranges::any_of(formulas_of(*launch).accesses, [&](const Formulas::Access& access) {
           if (!is_global(access) || access.direction == Direction::read) return false;
           const auto* pointer =
               access.base < 0 ? nullptr : pointer_of(*launch, formulas_of(*launch).bases[access.base]);
           const Allocation* owner = pointer ? pointer->allocation.get() : nullptr;
           return !owner || owner->memory == Memory::managed ? access.is_atomic : owner->is_seen_by_host();
         });
}

void Operation::add(size_t array, const Touch& touch) {
  if (touch.begin >= touch.end) return;
  touches_->resize(std::max(touches_->size(), array + 1));
  Touches& known = (*touches_)[array];
  known.begin = std::min(known.begin, touch.begin);
  known.end = std::max(known.end, touch.end);
  known.writes |= touch.writes();
  known.all.push_back(touch);
}

void Operation::add_kernel() {
  const Formulas& formulas = formulas_of(*launch);
  footprint_ = footprint_of(*launch);
  std::vector<LaunchRecord::Pointer> pointers(formulas.bases.size());
  for (size_t index = 0; index < pointers.size(); index++) {
    const Formulas::Base& base = formulas.bases[index];
    if (const LaunchRecord::Pointer* pointer = pointer_of(*launch, base)) pointers[index] = *pointer;
    // The module of an earlier launch may have been unloaded, but that waits for the device, and so ends our interest.
    if (base.kind != Formulas::Base::Kind::global_variable || context_ != current_context()) continue;
    if (const std::optional<Image::Variable> variable = launch->kernel->image->variable(base.variable))
      pointers[index] = {.value = variable->address, .allocation = allocations().find(variable->address)};
  }
  for (size_t index = 0; index < formulas.accesses.size(); index++) {
    const Formulas::Access& access = formulas.accesses[index];
    const plan::Footprint::Access& reach = footprint_->accesses[index];
    if (access.base < 0 || !reach.may_run || !reach.is_complete) continue;
    const LaunchRecord::Pointer& pointer = pointers[access.base];
    if (!is_followed(pointer.allocation) || !pointer.allocation->is_live()) continue;
    const auto clamped = [&](plan::Wide offset) {
      return static_cast<uint64_t>(
          std::clamp<plan::Wide>(offset + pointer.value, pointer.allocation->address, pointer.allocation->end()));
    };
    const bool is_argument = formulas.bases[access.base].kind == Formulas::Base::Kind::argument;
    add(access.base,
        {&reach, pointer.value, access.width, clamped(reach.bytes.low), clamped(plan::Wide{reach.bytes.high} + 1),
         access.direction, access.is_atomic, is_argument ? std::optional(pointer.parameter) : std::nullopt});
  }
}

void Operation::add_transfer() {
  // Its variables are the row and the slice.
  const auto footprint = std::make_shared<plan::Footprint>();
  footprint->variables = {{0, static_cast<int64_t>(transfer.to.rows) - 1},
                          {0, static_cast<int64_t>(transfer.to.slices) - 1}};
  footprint->accesses.resize(2);
  footprint_ = footprint;
  for (const bool is_source : {false, true}) {
    const Region& side = is_source ? transfer.from : transfer.to;
    if (!side.is_memory() || !is_followed(allocations().find(side.address))) continue;
    plan::Footprint::Access& reach = footprint->accesses[is_source];
    reach.offset = side.has_gaps() ? plan::Linear::of(0).times(side.pitch).plus(plan::Linear::of(1), side.slice_pitch)
                                   : plan::Linear();
    add(is_source, {&reach, side.address, side.has_gaps() ? side.row_bytes : side.span(), side.address,
                    side.address + side.span(), is_source ? Direction::read : Direction::write});
  }
}

const std::vector<Operation::Touches>& Operation::touches() {
  if (touches_) return *touches_;
  touches_.emplace();
  if (!launch) add_transfer();
  if (launch && launch->checked) add_kernel();
  return *touches_;
}

}  // namespace cuwhy::checker
