#include "causes/access_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "causes/bounds_causes.h"
#include "causes/shapes.h"
#include "causes/wording.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::AccessFault;
using facts::Direction;
using facts::Memory;
using report::Finding;
using Kind = AccessFault::Kind;

constexpr uint64_t null_region = uint64_t{1} << 32;

// The innermost line that is the user's own.
const facts::SourceLine* own_line(const AccessFault& fault) {
  const auto own = std::ranges::find_if_not(fault.lines, facts::is_foreign_source, &facts::SourceLine::file);
  return own == fault.lines.end() ? nullptr : &*own;
}

bool is_same_launch(const AccessFault& a, const AccessFault& b) {
  return a.launch_serial == b.launch_serial && a.launch.kernel == b.launch.kernel &&
         a.launch.arguments == b.launch.arguments;
}

bool is_null(const AccessFault& fault) {
  return fault.kind == Kind::invalid_pointer && fault.lowest_address < null_region;
}

// A suppressed load gives zero. If that was a pointer, its use fails too.
bool is_echo_of(const AccessFault& fault, const AccessFault& other) {
  return is_null(fault) && !fault.parameter && is_same_launch(fault, other) && other.direction != Direction::write &&
         other.width >= 8 && (!is_null(other) || other.parameter);
}

bool is_same_site(const AccessFault& a, const AccessFault& b) {
  const auto site = [](const AccessFault& fault) {
    const facts::SourceLine* line = own_line(fault);
    return std::tuple(
        fault.kind, fault.launch.kernel, line ? line->file : "", line ? line->line : 0,
        fault.parameter ? fault.parameter->index + 1 : 0, fault.parameter ? fault.parameter->offset : 0,
        fault.array ? fault.array->name : "", fault.array ? fault.array->memory : Memory::device,
        !fault.parameter && fault.array && fault.array->allocation ? fault.array->allocation->stack : facts::Stack());
  };
  return site(a) == site(b);
}

void merge(AccessFault& into, const AccessFault& other) {
  into.ended |= other.ended;
  into.later_accesses += other.later_accesses + (is_same_launch(into, other) ? 0 : other.accesses);
  if (!is_same_launch(into, other)) return;
  if (into.direction != other.direction) into.direction = Direction::update;
  into.accesses += other.accesses;
  into.lowest_address = std::min(into.lowest_address, other.lowest_address);
  into.highest_address = std::max(into.highest_address, other.highest_address);
  if (!into.victim) into.victim = other.victim;
  facts::Threads& threads = into.threads;
  const auto order = [](const facts::Threads& of) {
    return std::array{of.first_block[2],  of.first_block[1],  of.first_block[0],
                      of.first_thread[2], of.first_thread[1], of.first_thread[0]};
  };
  if (order(other.threads) < order(threads))
    std::tie(threads.first_block, threads.first_thread) =
        std::tie(other.threads.first_block, other.threads.first_thread);
  // Where their boxes overlap, the same threads are taken to fail at both.
  bool are_apart = false;
  for (int axis = 0; axis < 3; axis++) {
    are_apart |=
        other.threads.lowest[axis] > threads.highest[axis] || other.threads.highest[axis] < threads.lowest[axis];
    threads.lowest[axis] = std::min(threads.lowest[axis], other.threads.lowest[axis]);
    threads.highest[axis] = std::max(threads.highest[axis], other.threads.highest[axis]);
  }
  threads.count = are_apart ? threads.count + other.threads.count : std::max(threads.count, other.threads.count);
}

std::string threads_note(const AccessFault& fault) {
  const facts::Threads& threads = fault.threads;
  uint64_t all = 1, in_box = 1;
  std::vector<std::string> ranges;
  for (int axis = 0; axis < 3; axis++) {
    const uint64_t size = uint64_t{fault.launch.grid[axis]} * fault.launch.block[axis], low = threads.lowest[axis],
                   high = threads.highest[axis];
    const char name = "xyz"[axis];
    all *= size;
    in_box *= high - low + 1;
    if (low == 0 && high + 1 == size) continue;
    ranges.push_back(low == high        ? fmt::format("{} = {}", name, grouped(low))
                     : low == 0         ? fmt::format("{} <= {}", name, grouped(high))
                     : high + 1 == size ? fmt::format("{} >= {}", name, grouped(low))
                                        : fmt::format("{} <= {} <= {}", grouped(low), name, grouped(high)));
  }
  if (all == 0) return counted(fault.accesses, "access fails", "accesses fail");
  const std::string first = fmt::format("thread {} of block {}", coordinates(threads.first_thread, fault.launch.block),
                                        coordinates(threads.first_block, fault.launch.grid));
  if (threads.count == 1) return fmt::format("1 of {} fails: {}", counted(all, "thread"), first);
  if (threads.count == all) return fmt::format("all {} threads fail", grouped(all));
  const std::string how_many = threads.count == 0
                                   ? counted(fault.accesses, "access fails", "accesses fail")
                                   : fmt::format("{} of {} threads fail", grouped(threads.count), grouped(all));
  const std::string which =
      ranges.empty()
          ? ""
          : fmt::format(": {} with {}", threads.count == in_box ? "all" : "some of those", fmt::join(ranges, " and "));
  return fmt::format("{}{}; the first is {}", how_many, which, first);
}

class Wording {
 public:
  Wording(Places& places, const AccessFault& fault) : places_(places), fault_(fault) {}

  Finding write() {
    locate();
    if (fault_.parameter) name_ = parameter_phrase(places_, fault_.launch, *fault_.parameter, finding_);
    if (fault_.array && !fault_.parameter && fault_.kind != Kind::host_pointer && !variable_name(*fault_.array).empty())
      name_ = fmt::format("`{}`", variable_name(*fault_.array));
    switch (fault_.kind) {
      case Kind::out_of_bounds: out_of_bounds(); break;
      case Kind::misaligned: misaligned(); break;
      case Kind::use_after_free: use_after_free(); break;
      case Kind::invalid_pointer: invalid_pointer(); break;
      case Kind::host_pointer: host_pointer(); break;
    }
    finding_.count = fault_.threads.count != 0 ? fault_.threads.count : fault_.accesses;
    note(threads_note(fault_));
    add_launch(places_, fault_.launch, finding_);
    if (fault_.later_accesses != 0)
      note(fmt::format("{} in other launches",
                       counted(fault_.later_accesses, "more access fails here", "more accesses fail here")));
    if (fault_.ended) note("the kernel went on failing here for seconds, so cuwhy ended those threads");
    if (fault_.lines.empty())
      note("the kernel has no line table; compile with -lineinfo to get the line of the access");
    add_shapes(fault_, finding_);
    return std::move(finding_);
  }

 private:
  void note(std::string text) { finding_.notes.push_back(std::move(text)); }

  void locate() {
    const facts::SourceLine* own = own_line(fault_);
    finding_.place = own ? places_.of_line(*own) : places_.of_call(fault_.launch.call);
    for (const facts::SourceLine& line : fault_.lines)
      if (&line != own && (&line == fault_.lines.data() || (own && &line > own)))
        finding_.related.push_back({&line == fault_.lines.data() ? "inner" : "caller", places_.of_line(line)});
  }

  const char* verb() const {
    return fault_.direction == Direction::read ? "reads" : fault_.direction == Direction::write ? "writes" : "updates";
  }
  std::string accesses() const { return fmt::format("{}-byte {}", fault_.width, verb()); }
  std::string through() const { return name_.empty() ? "" : ", " + name_; }

  void say(const char* kind, std::string_view what) {
    finding_.kind = kind;
    finding_.message = fmt::format("kernel `{}` {} {}", short_name(fault_.launch.kernel), verb(), what);
  }

  std::string array_name() const {
    if (!name_.empty()) return fault_.parameter && fault_.parameter->in_struct ? "the array behind " + name_ : name_;
    if (fault_.array->memory == Memory::local_frame) return "its local arrays";
    return fault_.array->memory == Memory::all_shared ? "shared memory" : "an array";
  }

  std::string distance(uint64_t bytes) const {
    const bool in_elements = fault_.width > 1 && bytes % fault_.width == 0;
    return counted(bytes, "byte") + (in_elements ? fmt::format(" ({})", counted(bytes / fault_.width, "element")) : "");
  }

  void out_of_bounds() {
    const facts::Array& array = *fault_.array;
    const auto lowest = static_cast<int64_t>(fault_.lowest_address - array.address);
    const auto end = static_cast<int64_t>(fault_.highest_address - array.address) + fault_.width;
    const bool before = lowest<0, after = end> static_cast<int64_t>(array.size);
    say("out-of-bounds", fmt::format("{} of {}",
                                     before && after ? "past both ends"
                                     : before        ? "before the start"
                                                     : "past the end",
                                     array_name()));
    const std::string phrase = array_phrase(places_, array, finding_);
    if (before)
      note(fmt::format("{} as far as {} before {}", accesses(), distance(-static_cast<uint64_t>(lowest)), phrase));
    if (after && !before) note(fmt::format("{} up to byte {} of {}", accesses(), grouped(end), phrase));
    if (after)
      note(fmt::format("{} {} past its end", before ? "and as far as" : "that is", distance(end - array.size)));
    if (!before && !after) note(fmt::format("{} that start in {} and do not fit in it", accesses(), phrase));
    if (fault_.victim) {
      Finding unused;
      note("on a bare GPU they could land unnoticed in " + array_phrase(places_, *fault_.victim, unused));
    }
  }

  void misaligned() {
    say("misaligned-access", fmt::format("{} at an address that is not a multiple of {}", array_name(), fault_.width));
    note(fmt::format("{} from byte {} of {}", accesses(), grouped(fault_.lowest_address - fault_.array->address),
                     array_phrase(places_, *fault_.array, finding_)));
    finding_.help =
        fmt::format("round the offset up to a multiple of {} bytes, or access smaller elements", fault_.width);
  }

  void use_after_free() {
    say("use-after-free", fmt::format("{} after it was freed", array_name()));
    note(fmt::format("{} of {}", accesses(), array_phrase(places_, *fault_.array, finding_)));
    finding_.help = "free the array after its last use";
  }

  void note_if_loaded() {
    if (fault_.loaded_pointer && !fault_.parameter)
      note("the kernel read that pointer from memory, such as from a struct that was copied to the device");
  }

  void invalid_pointer() {
    const bool null = is_null(fault_);
    say("invalid-pointer", fmt::format("through {} pointer{}", null ? "a null" : "an invalid", through()));
    note(fmt::format("{} at {:#x}, where nothing is allocated", accesses(), fault_.lowest_address));
    note_if_loaded();
    finding_.help = "set the pointer to memory from cudaMalloc before the launch";
  }

  void host_pointer() {
    say("host-pointer-on-device", "through a host pointer" + through());
    note(fmt::format("{} at {:#x}, in {} on the host, which the GPU cannot reach", accesses(), fault_.lowest_address,
                     fault_.host_region));
    if (fault_.array) note("it is " + array_phrase(places_, *fault_.array, finding_));
    note_if_loaded();
    finding_.help = fault_.parameter ? "allocate it with cudaMalloc and copy the data, or use cudaMallocManaged"
                                     : "copy what it points to as well, and store the device address in its place";
    if (fault_.array && fault_.array->memory == Memory::host_stand_in)
      finding_.help = "use the variable by name in the kernel, or pass the address that cudaGetSymbolAddress gives";
  }

  Places& places_;
  const AccessFault& fault_;
  Finding finding_;
  std::string name_;
};

}  // namespace

std::vector<std::pair<size_t, Finding>> access_findings(Places& places, const std::vector<facts::Fact>& facts,
                                                        const std::vector<std::pair<size_t, AccessFault>>& faults) {
  std::vector<std::pair<size_t, AccessFault>> merged;
  for (const auto& entry : faults) {
    const AccessFault& fault = entry.second;
    if (std::ranges::any_of(faults, [&](const auto& other) { return is_echo_of(fault, other.second); })) continue;
    const auto same =
        std::ranges::find_if(merged, [&](const auto& other) { return is_same_site(fault, other.second); });
    same == merged.end() ? merged.push_back(entry) : merge(same->second, fault);
  }
  std::vector<std::pair<size_t, Finding>> findings;
  findings.reserve(merged.size());
  std::set<std::vector<std::string>> maps;
  for (const auto& [order, fault] : merged) {
    Finding& finding = findings.emplace_back(order, Wording(places, fault).write()).second;
    explain_access(places, facts, fault, finding);
    if (!maps.insert(finding.map).second) finding.map.clear();
  }
  return findings;
}

}  // namespace cuwhy::causes
