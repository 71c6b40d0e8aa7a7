#include "causes/bounds_causes.h"

#include <fmt/format.h>

#include <utility>

#include "support/text.h"

namespace cuwhy::causes {
namespace {

struct Evidence {
  const facts::AccessFault& fault;
  int64_t size = static_cast<int64_t>(fault.array->size), width = fault.width;
  // In bytes from the array's start: the lowest bad byte, and the end of the highest bad access.
  int64_t lowest = static_cast<int64_t>(fault.lowest_address - fault.array->address);
  int64_t end = static_cast<int64_t>(fault.highest_address - fault.array->address) + width;

  uint64_t threads_along(int axis) const { return uint64_t{fault.launch.grid[axis]} * fault.launch.block[axis]; }
};

struct Verdict {
  const char* kind;
  std::string message, help;
};

std::optional<Verdict> no_dynamic_shared(const Evidence& seen) {
  if (seen.fault.array->memory != facts::Memory::dynamic_shared || seen.size != 0) return std::nullopt;
  return Verdict{
      "no-dynamic-shared", "the array is `extern __shared__`, and the launch asks for no dynamic shared memory",
      fmt::format("pass its size in bytes as the launch's third value, <<<grid, block, bytes>>>; this access needs {}",
                  grouped(seen.end))};
}

std::optional<Verdict> size_in_elements(const Evidence& seen) {
  const bool is_given_size = seen.fault.array->allocation || seen.fault.array->memory == facts::Memory::dynamic_shared;
  if (!is_given_size || seen.width < 2 || seen.lowest < 0 || seen.end != seen.size * seen.width) return std::nullopt;
  return Verdict{"size-in-elements",
                 fmt::format("the kernel uses {0} elements of {1} bytes, and the array has {0} bytes",
                             grouped(seen.size), seen.width),
                 fmt::format("sizes are in bytes: multiply by sizeof, to get {}, in the allocation and in its copies",
                             grouped(seen.end))};
}

// The first thread to fail is the first whose index, times an argument, no longer fits an int.
std::optional<Verdict> index_overflow(const Evidence& seen) {
  constexpr uint64_t limit = uint64_t{1} << 31;
  for (int axis = 0; axis < 3 && seen.lowest < 0; axis++) {
    const uint64_t index = seen.fault.threads.lowest[axis];
    for (const uint64_t factor : seen.fault.launch.arguments) {
      if (index < 2 || factor >= limit || index * factor < limit || (index - 1) * factor >= limit) continue;
      return Verdict{"index-overflow",
                     fmt::format("from {} = {} on, its product with {} does not fit an int and turns negative",
                                 "xyz"[axis], grouped(index), grouped(factor)),
                     "cast one factor to size_t or long long before multiplying"};
    }
  }
  return std::nullopt;
}

// Each thread takes the element of its own number, and the grid was rounded up to whole blocks.
std::optional<Verdict> missing_guard(const Evidence& seen) {
  const facts::Threads& threads = seen.fault.threads;
  const uint64_t all = seen.threads_along(0), elements = seen.size / seen.width;
  if (seen.threads_along(1) * seen.threads_along(2) != 1 || seen.lowest != seen.size ||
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

}  // namespace

void explain_out_of_bounds(const facts::AccessFault& fault, report::Finding& finding) {
  const Evidence seen = {fault};
  for (const auto rule : {no_dynamic_shared, size_in_elements, index_overflow, missing_guard, off_by_one}) {
    if (std::optional<Verdict> verdict = rule(seen)) {
      finding.cause = {verdict->kind, std::move(verdict->message)};
      finding.help = std::move(verdict->help);
      return;
    }
  }
  if (fault.array->memory == facts::Memory::dynamic_shared && seen.lowest >= 0) {
    finding.help =
        fmt::format("the launch's third value is the array's size in bytes; this access needs {}", grouped(seen.end));
  } else {
    finding.help =
        seen.lowest < 0
            ? "keep the index from going negative: check the guard, and any 32-bit arithmetic that can overflow"
            : "keep the index below the array's length, or make the array larger";
  }
}

}  // namespace cuwhy::causes
