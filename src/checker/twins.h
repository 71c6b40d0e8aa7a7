// Instrumented copies of kernels, loaded beside the originals and tied to their variables.
#pragma once

#include <unordered_set>

#include "checker/allocations.h"
#include "checker/context.h"
#include "checker/images.h"

namespace cuwhy::checker {

struct Twin {
  struct Constant {
    uint64_t original, copy, size;
  };
  const Image* image = nullptr;
  gpu::Lowered lowered;  // without its PTX
  CUmodule module = nullptr;
  uint64_t first_site = 0;
  bool is_whole = false;
  std::vector<Constant> constants;
  std::vector<gpu::Bounds> variables;  // the original's that it uses

  std::mutex mutex;
  uint64_t constants_version = 0;
  CUstream constants_stream = nullptr;
};

class EffectsCache;

// One kernel of a twin.
struct CheckedKernel {
  std::shared_ptr<Twin> twin;
  const gpu::LoweredKernel* layout = nullptr;
  CUfunction function = nullptr, original = nullptr;
  CUkernel original_kernel = nullptr;
  uint32_t most_threads = 0;  // of the original: a launch that fails bare must fail checked
  std::atomic<uint64_t> attributes_version = 0;
  std::shared_ptr<EffectsCache> effects;  // under the lock of coverage.cpp

  std::mutex mutex;
  std::unordered_set<uint64_t> tracked_launches;  // see shadow_needs.h
};

// Builds it on first use. A failure says why the kernel cannot be checked.
const Result<std::shared_ptr<CheckedKernel>>& checked_version(Kernel& kernel, Context& context, Purpose purpose);

// Null unless this is the function of a twin.
std::shared_ptr<CheckedKernel> checked_kernel_with(CUfunction function);

// Function addresses in a module's variables must be the twin's before the program can read them.
void prepare_variables(Image& image);

// Counts a launch against the run's kernel filter. Empty if it is to be checked.
std::string why_filtered_out(const Kernel& kernel);

// Before a launch: gives the twin what the program has since set on the original.
void update_attributes(CheckedKernel& kernel);
void update_constants(Twin& twin, CUstream stream);

void note_attributes_changed();
void note_constants_changed();
// Something may have been written to this allocation, which may be null.
void note_write_through(const Allocation* allocation);

}  // namespace cuwhy::checker
