#include "causes/bounds_causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "causes/array_map.h"
#include "causes/guard_causes.h"
#include "causes/index_overflow.h"
#include "causes/kernel_faults.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::Memory;
using Kind = facts::AccessFault::Kind;

// The driver, CuPy and PyTorch all hand out device memory in multiples of this.
constexpr int64_t granule = 512;

struct Evidence {
  Places& places;
  const facts::AccessFault& fault;
  const IndexedLaunch* launch = nullptr;
  std::vector<size_t> accesses;  // of the formulas, at the fault's line and array
  std::vector<ArrayUse> uses;    // those of them with an offset that can be at fault
  plan::Range bytes;

  int64_t size = fault.array ? static_cast<int64_t>(fault.array->size) : 0, width = fault.width;
  // In bytes from the array's start: the lowest bad byte, and the end of the highest bad access.
  int64_t lowest = fault.array ? static_cast<int64_t>(fault.lowest_address - fault.array->address) : 0;
  int64_t end = lowest + static_cast<int64_t>(fault.highest_address - fault.lowest_address) + width;

  uint64_t threads_along(int axis) const { return uint64_t{fault.launch.grid[axis]} * fault.launch.block[axis]; }
  bool is_global() const { return !uses.empty() && uses[0].listed().space == ptx::Space::global; }

  void find_accesses(const IndexedLaunch& indexed) {
    // An unset value is known by its line alone; it matters here where that stores it.
    const bool is_value = fault.kind == Kind::uninitialized_value;
    const int32_t base = is_value ? -1 : indexed.base_of(fault.parameter, *fault.array);
    const facts::SourceLine* own = own_line(fault.lines);
    launch = &indexed;
    for (size_t index = 0; index < indexed.formulas.accesses.size(); index++) {
      const plan::Formulas::Access& listed = indexed.formulas.accesses[index];
      const facts::SourceLine& line = indexed.formulas.lines[listed.line];
      if (listed.base < 0 || (own && (line.line != own->line || line.file != own->file)) ||
          (is_value ? listed.direction == facts::Direction::read || indexed.fact.pointers[listed.base] == 0
                    : listed.base != base))
        continue;
      const facts::Array& array = is_value ? indexed.fact.arrays[listed.base] : *fault.array;
      bytes = indexed.bytes_of(listed.base, array);
      accesses.push_back(index);
      const ArrayUse use = {indexed, array, bytes, index};
      if (use.access().offset &&
          (fault.kind != Kind::out_of_bounds ||
           use.can_overrun(use.access().rooms(), indexed.footprint.variables) != plan::Answer::no))
        uses.push_back(use);
    }
  }
};

std::optional<Verdict> no_dynamic_shared(const Evidence& seen) {
  if (seen.fault.array->memory != Memory::dynamic_shared || seen.size != 0) return std::nullopt;
  int64_t needed = seen.end;
  for (size_t index = 0; seen.launch && index < seen.launch->formulas.accesses.size(); index++) {
    const int32_t base = seen.launch->formulas.accesses[index].base;
    const plan::Footprint::Access& access = seen.launch->footprint.accesses[index];
    if (base >= 0 && seen.launch->formulas.bases[base].kind == plan::Formulas::Base::Kind::dynamic_shared &&
        access.offset && access.is_complete)
      needed = std::max(needed, access.bytes.high + 1);
  }
  const bool is_python =
      std::ranges::any_of(seen.fault.lines, [](const facts::SourceLine& line) { return line.file.ends_with(".py"); });
  return Verdict{"no-dynamic-shared",
                 "the array is `extern __shared__`, and the launch asks for no dynamic shared memory",
                 fmt::format("pass its size, at least {}, {}", counted(needed, "byte"),
                             is_python ? "as `shared=` in PyCUDA, `shared_mem=` in CuPy, or Numba's fourth launch value"
                                       : "as the launch's third value: <<<grid, block, bytes>>>")};
}

std::optional<Verdict> size_in_elements(const Evidence& seen) {
  const facts::Array& array = *seen.fault.array;
  if (!(array.allocation || array.memory == Memory::dynamic_shared) || seen.lowest < 0 || array.pitch != 0)
    return std::nullopt;
  // A struct is larger than the access to its member. So is the step of an unrolled loop, which is no element.
  const int64_t element = seen.uses.empty() || seen.end == seen.size * seen.width
                              ? seen.width
                              : element_bytes(*seen.uses[0].access().offset, seen.width);
  if (element < 2 || seen.size < 2) return std::nullopt;
  const int64_t used = (seen.end + element - 1) / element;
  // With no guard, the threads of the last block go on a little further.
  const bool lacks_guard = used > seen.size && std::cmp_equal(used, seen.threads_along(0)) &&
                           used - seen.size < seen.fault.launch.block[0] && seen.fault.launch.grid[0] > 1;
  if (used != seen.size && !lacks_guard) return std::nullopt;
  if (array.allocation && seen.size % element == 0 &&
      seen.places.source_line(seen.places.of_call(*array.allocation)).find("sizeof") != std::string::npos) {
    const std::string name = seen.launch ? seen.launch->name_of(seen.size) : "";
    if (name.empty()) return std::nullopt;
    return Verdict{"wrong-guard",
                   fmt::format("`{}` is {}, the array's size in bytes, and the kernel takes it for a count of elements",
                               name, grouped(seen.size)),
                   fmt::format("pass the count of elements, {}, for `{}`", grouped(seen.size / element), name)};
  }
  return Verdict{"size-in-elements",
                 fmt::format("the kernel {0} {1} elements of {2} bytes, and the array has {1} bytes",
                             lacks_guard ? "is launched for" : "uses", grouped(seen.size), element),
                 fmt::format("sizes are in bytes: multiply by sizeof, to get {}, {}{}", grouped(seen.size * element),
                             array.allocation ? "in the allocation and in its copies" : "in the launch",
                             lacks_guard ? "; and stop the spare threads with a guard" : "")};
}

std::optional<Verdict> index_overflow(const Evidence& seen) {
  for (const size_t access : seen.accesses)
    if (auto verdict = index_overflow_in(*seen.launch, access, seen.bytes, seen.fault.threads)) return verdict;
  if (!seen.uses.empty()) return std::nullopt;
  // The first thread to fail is the first whose index, times an argument, no longer fits an int.
  constexpr uint64_t limit = uint64_t{1} << 31;
  for (int axis = 0; axis < 3 && seen.lowest < 0; axis++) {
    const uint64_t index = seen.fault.threads.lowest[axis];
    for (const uint64_t factor : seen.fault.launch.arguments) {
      if (index < 2 || factor >= limit || index * factor < limit || (index - 1) * factor >= limit) continue;
      return Verdict{"index-overflow",
                     fmt::format("from {} = {} on, its product with {} does not fit an int and turns negative",
                                 "xyz"[axis], grouped(index), grouped(factor)),
                     widen_the_index};
    }
  }
  return std::nullopt;
}

std::optional<Verdict> width_as_pitch(const Evidence& seen) {
  if (seen.uses.empty()) return std::nullopt;
  const plan::Linear& offset = *seen.uses[0].access().offset;
  const auto steps_by = [&](uint64_t bytes) {
    return std::ranges::count(offset.terms, static_cast<int64_t>(bytes), &plan::Term::coefficient) != 0;
  };
  const facts::Array& array = *seen.fault.array;
  const auto element = static_cast<uint64_t>(seen.width);
  const char* by_pitch = "step from row to row by the pitch, in bytes: `((T *)((char *)array + y * pitch))[x]`";
  if (array.pitch == 0) {
    for (const facts::Array& other : seen.launch->fact.arrays)
      if (other.pitch > other.row_bytes && steps_by(other.pitch) &&
          array.size == other.size / other.pitch * other.row_bytes)
        return Verdict{
            "width-as-pitch",
            fmt::format("the kernel steps by another array's pitch, {} bytes, and this one's rows are {} apart",
                        grouped(other.pitch), grouped(other.row_bytes)),
            "index this array by its width: `array[y * width + x]`"};
    return std::nullopt;
  }
  if (steps_by(array.pitch)) return std::nullopt;
  if (steps_by(array.pitch * element))
    return Verdict{"width-as-pitch",
                   fmt::format("the kernel takes the pitch, {} bytes, for a count of {}-byte elements",
                               grouped(array.pitch), element),
                   by_pitch};
  if (!steps_by(array.row_bytes)) return std::nullopt;
  return Verdict{"width-as-pitch",
                 fmt::format("the kernel steps from row to row by the width, {} bytes, and the rows are {} apart",
                             grouped(array.row_bytes), grouped(array.pitch)),
                 fmt::format("pass the pitch that {} returned, and {}", array.allocation->api, by_pitch)};
}

std::optional<Verdict> store_outside(const Evidence& seen) {
  return seen.is_global() ? store_outside_guard(seen.uses) : std::nullopt;
}

std::optional<Verdict> guard(const Evidence& seen) {
  return seen.is_global() ? faulty_guard(seen.uses[0]) : std::nullopt;
}

// Threads past the end of a row collide with those of the next.
std::optional<Verdict> rows_overlap(const Evidence& seen) {
  if (!seen.is_global()) return std::nullopt;
  const std::vector<Dimension> dimensions = seen.uses[0].dimensions(seen.uses[0].access().guards);
  const bool overlap =
      dimensions.size() >= 2 && dimensions[0].reach() > dimensions[0].extent && dimensions[0].extent > 1;
  const std::optional<Verdict> verdict = overlap ? guard(seen) : std::nullopt;
  return verdict && verdict->kind ? verdict : std::nullopt;
}

// Where the formulas cannot be taken apart by axis: only the last block overruns, and nothing is there to stop it.
std::optional<Verdict> missing_guard(const Evidence& seen) {
  const facts::Threads& threads = seen.fault.threads;
  const uint64_t all = seen.threads_along(0), elements = seen.size / seen.width;
  const bool is_judged =
      seen.is_global() && (!seen.uses[0].access().guards.empty() || !seen.uses[0].dimensions({}).empty());
  if (is_judged || seen.threads_along(1) * seen.threads_along(2) != 1 || seen.lowest != seen.size ||
      std::cmp_not_equal(seen.end, all * seen.width) || threads.lowest[0] != elements ||
      threads.count != all - elements || threads.count < 2 || threads.count >= seen.fault.launch.block[0])
    return std::nullopt;
  return Verdict{"missing-guard",
                 fmt::format("{} threads run for {} elements, and the last {} reach this access", grouped(all),
                             grouped(elements), grouped(threads.count)),
                 "put the access under a test of the thread's index against the array's length, as in `if (i < n)`"};
}

std::optional<Verdict> off_by_one(const Evidence& seen) {
  const bool before = seen.lowest == -seen.width, after = seen.end == seen.size + seen.width;
  const bool only_just = (before || seen.lowest == seen.size) && (after || seen.end == 0);
  if (!only_just) return std::nullopt;
  return Verdict{"off-by-one",
                 fmt::format("it is exactly one element {}", before && after ? "beyond each end"
                                                             : before        ? "before the start"
                                                                             : "past the end"),
                 "indices run from 0 to the length minus 1: look for `<=` in place of `<`, and leave out or clamp the "
                 "neighbours of the edges"};
}

std::optional<Verdict> no_cause(const Evidence& seen) {
  if (seen.fault.array->memory == Memory::dynamic_shared && seen.lowest >= 0)
    return Verdict{
        nullptr, "",
        fmt::format("the launch's third value is the array's size in bytes; this access needs {}", grouped(seen.end))};
  return Verdict{
      nullptr, "",
      seen.lowest < 0
          ? "keep the index from going negative: check the guard, and any 32-bit arithmetic that can overflow"
          : "keep the index below the array's length, or make the array larger"};
}

using Rule = std::optional<Verdict> (*)(const Evidence&);

std::vector<Rule> rules_for(Kind kind) {
  switch (kind) {
    case Kind::out_of_bounds:
      return {no_dynamic_shared, width_as_pitch, size_in_elements, index_overflow, store_outside, guard,
              missing_guard,     off_by_one,     no_cause};
    case Kind::misaligned: return {width_as_pitch};
    case Kind::uninitialized_value: return {store_outside};
    case Kind::data_race: return {store_outside, rows_overlap};
    default: return {};
  }
}

void note_padding(const Evidence& seen, report::Finding& finding) {
  const Memory memory = seen.fault.array->memory;
  if ((memory != Memory::device && memory != Memory::managed && memory != Memory::stream_ordered) || seen.lowest < 0 ||
      seen.fault.victim)
    return;
  if (seen.end <= (seen.size + granule - 1) / granule * granule) {
    finding.notes.push_back(fmt::format(
        "a bare GPU pads arrays to multiples of {} bytes, which hides this overrun; at other sizes it need not",
        granule));
  } else if (finding.cause && finding.cause->kind == "size-in-elements") {
    finding.notes.push_back(fmt::format(
        "a bare GPU pads arrays to multiples of {} bytes, so sizes that need no more than that seem to work", granule));
  }
}

}  // namespace

void explain_access(Places& places, const std::vector<facts::Fact>& facts, const facts::AccessFault& fault,
                    report::Finding& finding) {
  const std::vector<Rule> rules = rules_for(fault.kind);
  if (rules.empty() || (!fault.array && fault.kind != Kind::uninitialized_value)) return;
  Evidence seen = {places, fault};
  std::optional<IndexedLaunch> launch;
  if (const facts::Indexing* indexing = find_indexing(facts, fault.indexing))
    seen.find_accesses(launch.emplace(places, fault.launch, *indexing));
  for (const Rule rule : rules) {
    if (std::optional<Verdict> verdict = rule(seen)) {
      std::move(*verdict).put_into(finding);
      break;
    }
  }
  if (fault.kind != Kind::out_of_bounds) return;
  note_padding(seen, finding);
  if (seen.is_global()) finding.map = draw_map(seen.uses[0], seen.uses[0].access().guards);
}

}  // namespace cuwhy::causes
