// The plan as PTX: a twin of some kernels, which is loaded beside their module and launched in their place.
#pragma once

#include <functional>

#include "plan/formulas.h"
#include "plan/sites.h"
#include "plan/usage.h"
#include "support/result.h"

namespace cuwhy::gpu {

struct Request {
  struct Kernel {
    std::string name;
    uint32_t most_registers = 0;  // 0 for no limit
  };
  std::vector<Kernel> kernels;

  // Modules do not share constant banks. A twin has its own, which the host keeps up to date, or, where that cannot be
  // done, reads the original's constants as global memory, which is slower.
  bool constants_by_address = false;

  // Machine code from a newer toolkit runs on this driver, but its PTX would be refused for its version alone.
  uint32_t newest_version = ~0U;

  // ptxas shares registers out between a kernel and the routines, and in a few kernels, such as CUB's radix sort, then
  // runs out of predicates. This makes the routines save what they use, as any function must.
  bool standard_calls = false;

  bool tests_meetings = false;
  // A kernel has two twins. The one that tracks also keeps shadows; the other can tell which launches need that.
  bool finds_usage = false, tracks = false;
};

struct LoweredKernel {
  struct Parameter {
    uint32_t offset = 0, size = 0;
  };
  // 8 bytes of an argument whose bounds the launch passes. If they are not so aligned, it passes unknown ones.
  struct Pointer {
    uint32_t parameter = 0, offset = 0, alignment = 1;
  };
  std::string name;
  facts::SourceLine definition;
  std::vector<Parameter> parameters;
  uint32_t header_offset = 0;  // of the LaunchHeader among the parameters
  std::vector<Pointer> pointers;
  plan::Formulas formulas;
};

struct Lowered {
  struct Slot {
    std::string variable;
    uint64_t offset = 0;
  };
  std::string ptx;
  std::vector<LoweredKernel> kernels;
  std::vector<plan::Site> sites;
  std::vector<plan::NamedArray> arrays;
  std::vector<std::string> untested;  // instructions whose accesses have no test
  std::vector<plan::Suspect> suspects;
  std::string meeting_obstacle;  // why its barriers and masks have no test, though they need one
  plan::Usage usage;
  bool may_recurse = false;
  bool looks_up = false;  // it needs the table even if all its pointer arguments have bounds

  std::vector<std::string> linked_variables;  // the original's, whose addresses go into `cuwhy_link`
  std::vector<std::string> copied_constants;
  std::vector<std::string> own_variables;  // those that the original does not reveal
  std::vector<Slot> function_slots;        // where the original's variables must get the twin's function addresses
};

// `can_share` says whether the original module reveals a variable's address. A failure says why these kernels cannot be
// checked.
Result<Lowered> lower(const ptx::Module& module, const Request& request,
                      const std::function<bool(const std::string&)>& can_share);

}  // namespace cuwhy::gpu
