#include "causes/unset_findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "causes/wording.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::AccessFault;
using facts::Memory;
using report::Finding;
using Kind = AccessFault::Kind;

bool is_unset(const AccessFault& fault) {
  return fault.kind == Kind::uninitialized_read || fault.kind == Kind::uninitialized_value;
}

bool reads_own_memory(const AccessFault& fault) {
  return fault.kind == Kind::uninitialized_read && fault.array && !fault.array->allocation;
}

// The use of an unset value in shared or local memory is told at the place where it came from, if there is one.
bool is_origin_of(const AccessFault& staged, const AccessFault& use) {
  return staged.only_staged && !reads_own_memory(staged) && !use.only_staged && reads_own_memory(use) &&
         is_same_launch(staged, use);
}

// A read may overtake the write that it races with, and a write that was suppressed leaves its bytes unset.
bool is_echo_of(const AccessFault& fault, const AccessFault& other) {
  if (is_unset(other)) return is_origin_of(other, fault);
  const bool is_same_array = fault.array && other.array && fault.array->address == other.array->address;
  if (!is_same_launch(fault, other))
    return is_same_array && fault.array->allocation && other.kind <= Kind::misaligned &&
           other.direction != facts::Direction::read;
  return other.kind > Kind::data_race || is_same_array ||
         (reads_own_memory(fault) && other.array && !other.array->allocation);
}

bool counts(const AccessFault& fault, const Faults& all) {
  if (!is_unset(fault)) return false;
  // Libraries move whole tiles and structs, set or not.
  const bool is_foreign = !fault.lines.empty() && !own_line(fault.lines);
  if (is_foreign && (fault.only_copied || fault.kind == Kind::uninitialized_value || reads_own_memory(fault)))
    return false;
  if (fault.only_staged)
    return std::ranges::any_of(all, [&](const auto& other) { return is_origin_of(fault, other.second); }) &&
           std::ranges::none_of(all, [&](const auto& other) { return is_echo_of(fault, other.second); });
  return std::ranges::none_of(all, [&](const auto& other) { return is_echo_of(fault, other.second); });
}

void advise_on_global(const AccessFault& fault, Finding& finding) {
  const facts::Array& array = *fault.array;
  if (array.pitch != 0 && (fault.lowest_address - array.address) % array.pitch >= array.row_bytes) {
    finding.cause = {"width-as-pitch",
                     fmt::format("those bytes are the padding between rows: a row has {} bytes, but rows are {} apart",
                                 grouped(array.row_bytes), grouped(array.pitch))};
    finding.help = "step from row to row by the pitch that cudaMallocPitch returned, which counts bytes";
  } else if (fault.direction == facts::Direction::update) {
    finding.help = "new memory holds whatever was there before: clear the array first, as with cudaMemset";
  } else {
    finding.help =
        "write those bytes first, by a copy, a set or a kernel, or keep the index to the part that is written";
  }
}

void describe_read(Places& places, const AccessFault& fault, const std::string& name, Finding& finding) {
  const Memory memory = fault.array ? fault.array->memory : Memory::device;
  const bool is_local = memory == Memory::local_frame;
  const std::string unnamed = is_local ? "a local array" : reads_own_memory(fault) ? "shared memory" : "memory";
  finding.kind = "uninitialized-read";
  finding.message =
      fmt::format("kernel `{}` {} {} before anything is written there", short_name(fault.launch.kernel),
                  fault.direction == facts::Direction::update ? "updates" : "reads", name.empty() ? unnamed : name);
  if (fault.array && fault.array->size != 0)
    finding.notes.push_back(fmt::format("{}-byte reads of unset bytes, between byte {} and byte {} of {}", fault.width,
                                        grouped(fault.lowest_address - fault.array->address),
                                        grouped(fault.highest_address - fault.array->address + fault.width),
                                        array_phrase(places, *fault.array, finding)));
  if (fault.array && fault.array->allocation) {
    advise_on_global(fault, finding);
  } else if (!fault.array) {
    finding.notes.emplace_back("a shuffle brought the value from another lane");
    finding.help = "write those bytes first, or keep the index to the part that is written";
  } else {
    finding.help = is_local
                       ? "give the array initial values, as with `= {}`"
                       : "shared memory starts with whatever was there: let the threads write every element that is "
                         "read, then call __syncthreads()";
  }
}

Finding finding_for(Places& places, const AccessFault& fault) {
  Finding finding;
  const std::string name = locate(places, fault, finding);
  if (fault.kind == Kind::uninitialized_read) {
    describe_read(places, fault, name, finding);
  } else {
    finding.kind = "uninitialized-value";
    finding.message =
        fmt::format("kernel `{}` {} a variable that is not set on the path taken", short_name(fault.launch.kernel),
                    fault.as_address ? "makes an address from" : "stores");
    finding.help = "give the variable a value where it is declared, or on every path that leads here";
  }
  finding.notes.push_back(threads_note(fault));
  conclude(places, fault, finding);
  return finding;
}

}  // namespace

std::vector<std::pair<size_t, Finding>> unset_findings(Places& places, const Faults& all) {
  Faults kept;
  std::ranges::copy_if(all, std::back_inserter(kept), [&](const auto& entry) { return counts(entry.second, all); });
  std::vector<std::pair<size_t, Finding>> findings;
  for (const auto& [order, fault] : merged_by_site(kept)) findings.emplace_back(order, finding_for(places, fault));
  return findings;
}

}  // namespace cuwhy::causes
