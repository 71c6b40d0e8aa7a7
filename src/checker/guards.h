// Pinned pages are protected while an asynchronous copy may be using them, so that the host faults if it does not wait.
#pragma once

#include "checker/operations.h"

namespace cuwhy::checker {

struct Guard {
  uint64_t end = 0, serial = 0;
  Call copy;
  bool is_written = false;  // by the copy
};

// Only pages that hold nothing but the copy's bytes: a system call cannot fault, and would fail on a neighbour's.
void guard_host_side(const Operation& copy, uint64_t serial);

void lift_guards(const std::function<bool(uint64_t serial)>& has_ended);
// The driver may read or write them itself.
void lift_guards_over(const Region& region);

// For a fault. Lifts the guard and gives it.
std::optional<Guard> take_guard_at(uint64_t address);
// Whether any has been lifted since this thread last asked, so that its fault may be out of date.
bool have_guards_changed();

}  // namespace cuwhy::checker
