#include "causes/access_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "causes/bounds_causes.h"
#include "causes/wording.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::AccessFault;
using facts::Direction;
using facts::Memory;
using report::Finding;
using Kind = AccessFault::Kind;

constexpr uint64_t null_region = uint64_t{1} << 32;

bool is_null(const AccessFault& fault) {
  return fault.kind == Kind::invalid_pointer && fault.lowest_address < null_region;
}

// A suppressed load gives zero. If that was a pointer, its use fails too.
bool is_echo_of(const AccessFault& fault, const AccessFault& other) {
  return is_null(fault) && !fault.parameter && is_same_launch(fault, other) && other.direction != Direction::write &&
         other.width >= 8 && (!is_null(other) || other.parameter);
}

class Wording {
 public:
  Wording(Places& places, const AccessFault& fault) : places_(places), fault_(fault) {}

  Finding write() {
    name_ = locate(places_, fault_, finding_);
    switch (fault_.kind) {
      case Kind::out_of_bounds: out_of_bounds(); break;
      case Kind::misaligned: misaligned(); break;
      case Kind::use_after_free: use_after_free(); break;
      case Kind::invalid_pointer: invalid_pointer(); break;
      default: host_pointer(); break;
    }
    note(threads_note(fault_));
    conclude(places_, fault_, finding_);
    return std::move(finding_);
  }

 private:
  void note(std::string text) { finding_.notes.push_back(std::move(text)); }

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
                                                        const Faults& all) {
  Faults suppressed, kept;
  std::ranges::copy_if(all, std::back_inserter(suppressed),
                       [](const auto& entry) { return entry.second.kind <= Kind::host_pointer; });
  std::ranges::copy_if(suppressed, std::back_inserter(kept), [&](const auto& entry) {
    return std::ranges::none_of(suppressed, [&](const auto& other) { return is_echo_of(entry.second, other.second); });
  });
  const Faults merged = merged_by_site(kept);
  std::vector<std::pair<size_t, Finding>> findings;
  findings.reserve(merged.size());
  std::set<std::vector<std::string>> maps;  // without their legends
  for (const auto& [order, fault] : merged) {
    Finding& finding = findings.emplace_back(order, Wording(places, fault).write()).second;
    explain_access(places, facts, fault, finding);
    if (!finding.map.empty() && !maps.emplace(finding.map.begin(), finding.map.end() - 1).second) finding.map.clear();
  }
  return findings;
}

}  // namespace cuwhy::causes
