// The way from a program's processes to the launcher: two files in the run's folder, which outlive any crash.
#pragma once

#include <atomic>
#include <cstdint>

#include "facts/facts.h"

namespace cuwhy::facts {

inline constexpr const char* facts_file = "facts";
inline constexpr const char* counters_file = "counters";

// Mapped by every process of the run.
struct Counters {
  std::atomic<uint64_t> cuda_starts;
  std::atomic<uint64_t> launches, unchecked_launches;
  std::atomic<uint64_t> last_id;
  std::atomic<uint64_t> lost_facts;  // those that could not be written
  std::atomic<uint64_t> stalls;      // how often a fact about one has been sent
};

Counters& counters();

// Unique in the run.
inline uint64_t new_id() { return ++counters().last_id; }

// Who wrote a line of the facts file.
struct Sender {
  int64_t process = 0, rank = -1;
  uint64_t test = 0;  // under `pytest --cuwhy`
};

// Leaves the fact, if the line has one. Nothing for a line that is cut short.
std::optional<Sender> take_sender(std::string_view& line);

// Marks what this process sends from now on.
void set_test(uint64_t test);

// Whether the fact was written.
bool send(const Fact& fact);

}  // namespace cuwhy::facts
