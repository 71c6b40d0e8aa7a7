#include "causes/shapes.h"

namespace cuwhy::causes {
namespace {

using Kind = facts::AccessFault::Kind;

std::vector<report::Layout::Span> spans_of(Kind kind, int64_t begin, int64_t end, int64_t size) {
  std::vector<report::Layout::Span> spans;
  switch (kind) {
    case Kind::out_of_bounds:
      if (begin < 0) spans.push_back({"overrun", begin, std::min<int64_t>(end, 0)});
      if (end > size) spans.push_back({"overrun", std::max(begin, size), end});
      return spans;
    case Kind::misaligned: return {{"misaligned", begin, end}};
    case Kind::use_after_free: return {{"freed", begin, end}};
    case Kind::uninitialized_read: return {{"unset", begin, end}};
    case Kind::data_race: return {{"raced", begin, end}};
    default: return spans;
  }
}

}  // namespace

void add_shapes(const facts::AccessFault& fault, report::Finding& finding) {
  const facts::Threads& threads = fault.threads;
  if (threads.count != 0 && fault.launch.grid[0] != 0)
    finding.grid = {fault.launch.grid, fault.launch.block, threads.count, threads.lowest, threads.highest};
  if (!fault.array || finding.layout) return;
  const facts::Array& array = *fault.array;
  auto spans = spans_of(fault.kind, static_cast<int64_t>(fault.lowest_address - array.address),
                        static_cast<int64_t>(fault.highest_address - array.address + fault.width),
                        static_cast<int64_t>(array.size));
  if (!spans.empty()) finding.layout = {array.size, array.pitch, std::move(spans)};
}

}  // namespace cuwhy::causes
