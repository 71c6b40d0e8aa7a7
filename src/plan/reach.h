// The part of a module that some kernels can reach.
#pragma once

#include <set>

#include "ptx/ir.h"
#include "support/result.h"

namespace cuwhy::plan {

// Indices into the module's functions and variables.
struct Reach {
  std::set<uint32_t> functions, variables;
  std::set<uint32_t> address_taken;  // functions that may be called through a pointer
  bool calls_through_pointers = false;

  bool uses_function_addresses() const { return calls_through_pointers || !address_taken.empty(); }
};

// Fails, saying why, if the kernels need something that a rewritten copy of them cannot have.
Result<Reach> reach_of(const ptx::Module& module, std::span<const uint32_t> kernels);

// Whether function addresses are made or used anywhere. They mean nothing in another module, so such a module is
// rewritten whole.
bool uses_function_addresses(const ptx::Module& module);

}  // namespace cuwhy::plan
