// The check plan: for some kernels and all that they call, which accesses need a test, against what, and where.
#pragma once

#include "plan/loops.h"
#include "plan/reach.h"
#include "plan/sites.h"

namespace cuwhy::plan {

// A span of statements with at least one test.
struct Region {
  Span span;
  std::vector<Phase> phases;
  std::optional<Loop> loop;
};

struct CallPlan {
  uint32_t callee = 0;
  std::vector<Source> bounds;    // for each of the callee's `bounded_parameters`
  std::optional<uint32_t> site;  // unless the call is in foreign code, which passes on its own caller's
  Source result;
};

struct FunctionPlan {
  const ptx::Function& function;
  Origins origins;
  LineTable lines;
  // Only direct calls reach it, so it can take more parameters: the launch, its caller's site, and bounds.
  bool extended = false;
  bool returns_bounds = false;

  std::vector<CheckedAccess> accesses;  // by statement; without those that are proved safe
  std::vector<Region> regions;
  std::map<StatementIndex, CallPlan> calls;          // the direct ones
  std::map<StatementIndex, Source> returns;          // by the statement that stores the result
  std::vector<uint32_t> bounded_parameters;          // origins
  std::map<uint32_t, uint32_t> argument_alignments;  // by origin: what the launch must see to
  std::set<uint32_t> jumped_to;                      // labels
};

struct Plan {
  Reach reach;
  FrameLayouts frames;
  std::map<uint32_t, FunctionPlan> functions;
  SiteTable sites;
  bool may_recurse = false;
  std::set<NamedArray> arrays;     // all that a pointer may come from, apart from global memory
  std::set<std::string> untested;  // instructions whose accesses have no test
};

// Fails, saying why, if these kernels cannot be checked. The plan refers to the module.
Result<std::unique_ptr<Plan>> make_plan(const ptx::Module& module, std::span<const uint32_t> kernels);

Site site_of(const FunctionPlan& function, StatementIndex at, const Access& access, Source source);

// Whether this is `extern __shared__`, whose size the launch gives.
bool is_dynamic_shared(const ptx::Variable& variable);

}  // namespace cuwhy::plan
