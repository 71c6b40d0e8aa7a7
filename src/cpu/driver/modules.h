// Loaded code. An image becomes a Program in a context only when one of its kernels or variables is asked for.
#pragma once

#include <optional>

#include "cpu/driver/driver.h"
#include "cpu/engine/program.h"
#include "image/device_code.h"
#include "image/jit_options.h"

namespace cuwhy::cpu {

struct Module;
struct Library;

using Settings = std::map<CUfunction_attribute, int>;

// A kernel of a library, in no context.
struct LibraryKernel {
  Library* library = nullptr;
  std::string name;
  std::map<CUdevice, Settings> settings;
};

struct Function {
  Module* module = nullptr;
  std::shared_ptr<Kernel> kernel;
  std::shared_ptr<LibraryKernel> origin;
  Settings settings;

  // What the launch functions from before CUDA 4 set one call at a time.
  Extent block;
  unsigned dynamic_shared = 0;
  std::vector<char> parameters;

  int attribute(CUfunction_attribute which) const;
};

struct Module {
  std::shared_ptr<Context> context;
  Library* library = nullptr;
  Result<image::DeviceCode> code;
  std::shared_ptr<Program> program;
  std::map<std::string, CUfunction, std::less<>> functions;
  std::vector<uint64_t> variables;  // those that it owns
};

struct Library {
  const void* wrapper = nullptr;  // read when first needed
  std::optional<Result<image::DeviceCode>> code;
  std::map<uint64_t, CUmodule> modules;  // by the id of the context
  std::map<std::string, CUkernel, std::less<>> kernels;
  std::map<std::string, uint64_t, std::less<>> managed;
};

using Modules = Handles<Module, CUmodule>;
using Functions = Handles<Function, CUfunction>;
using LibraryKernels = Handles<LibraryKernel, CUkernel>;

// Also takes a CUkernel, and gives its function in `context`, or else in the current one.
std::shared_ptr<Function> find_function(CUfunction handle, const std::shared_ptr<Context>& context = nullptr);
// Its function on that device: in the current context if that is there, else in the primary one.
std::shared_ptr<Function> function_on(CUkernel kernel, CUdevice ordinal);

// The engine would execute more than a GPU's driver compiles. This fails as that would, and writes the logs.
void require_loadable(std::string_view ptx, const image::JitOptions& options);

// How many such blocks fit on one multiprocessor.
int resident_blocks(const Function& function, uint64_t threads, size_t dynamic_shared);
int largest_cluster(const Function& function);

}  // namespace cuwhy::cpu
