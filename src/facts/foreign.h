// Which code is not the user's own. Findings stand in the user's code wherever they can.
#pragma once

#include <string_view>

#include "facts/facts.h"

namespace cuwhy::facts {

// A header of the toolkit or the system, or a file that nvcc generated.
bool is_foreign_source(std::string_view path);

// One of NVIDIA's libraries or of a framework: what it allocates is no leak, and what it tries is no fault.
bool is_vendor_binary(std::string_view path);

// A Python package that passes the user's own calls on one for one: PyCUDA, or NVIDIA's bindings, which Numba uses.
bool is_binding(std::string_view path);
bool is_call_through_binding(const Stack& stack);

// The CUDA runtime or driver, ours or NVIDIA's, or the C and C++ runtimes: never the caller that we look for.
bool is_runtime_binary(std::string_view path);

// Whether the innermost caller on this stack is a vendor's library.
bool is_vendor_call(const Stack& stack);

}  // namespace cuwhy::facts
