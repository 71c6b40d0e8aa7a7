#include "cpu/driver/modules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "cpu/driver/grid_barrier.h"
#include "cpu/driver/memory.h"
#include "cpu/driver/streams.h"
#include "cpu/engine/texture.h"
#include "facts/obstacle.h"
#include "image/bytes.h"
#include "image/contents.h"
#include "image/memory.h"
#include "ptx/link.h"
#include "ptx/validate/check.h"
#include "support/files.h"

namespace cuwhy::cpu {
namespace {

using image::JitOptions;
using Code = Result<image::DeviceCode>;
using Libraries = Handles<Library, CUlibrary>;

Code code_in_memory(const void* image, const JitOptions& options = {}) {
  require(image != nullptr);
  const std::string_view bytes = image::readable_from(image);
  if (!bytes.empty() && !image::is_wrapper(image) && !image::is_binary(bytes))
    require_loadable(image::string_at(bytes), options);
  return image::device_code_in_memory(image, driver().gpu);
}

Code code_in_file(const char* path, const JitOptions& options = {}) {
  const Result<std::string> bytes = read_file(&deref(path));
  require(bytes.has_value(), CUDA_ERROR_FILE_NOT_FOUND);
  if (!image::is_binary(*bytes)) require_loadable(*bytes, options);
  return image::device_code(*bytes, driver().gpu);
}

void require_ptx(const Code& code) {
  if (!code) {
    facts::report_obstacle("a GPU image of the program is damaged: " + code.error(), "build the program again");
    throw Failure{CUDA_ERROR_INVALID_IMAGE};
  }
  require(code->kind != image::DeviceCode::Kind::none, CUDA_ERROR_NO_BINARY_FOR_GPU);
  if (code->kind == image::DeviceCode::Kind::ptx) return;
  facts::report_obstacle(
      fmt::format("the CPU device executes PTX, but this image has only machine code ({})", code->carried),
      fmt::format("build it with `-arch=sm_{0}` or `-gencode arch=compute_{0},code=compute_{0}`, or use `--device gpu`",
                  driver().gpu.sm));
  throw Failure{CUDA_ERROR_NOT_SUPPORTED};
}

bool is_reference(const ptx::Variable& variable) {
  return variable.type >= ptx::Type::texref && variable.type <= ptx::Type::surfref;
}

Program::Placement place_variable(Module& module, const ptx::Variable& variable) {
  if (is_reference(variable)) return {forever<Textures>().add({}), false};
  const bool of_library = variable.managed && module.library != nullptr;
  if (of_library && module.library->managed.contains(variable.name))
    return {module.library->managed.find(variable.name)->second, false};
  using Area = AddressSpace::Area;
  const Area area = variable.managed                         ? Area::host
                    : variable.space == ptx::Space::constant ? Area::constant
                                                             : Area::device;
  require(variable.size() <= driver().gpu.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  const uint64_t address = allocate({.kind = variable.managed ? Allocation::Kind::managed : Allocation::Kind::variable,
                                     .size = variable.size(),
                                     .device = module.context->device},
                                    area, std::max(256U, variable.effective_alignment()))
                               .address;
  // Whole pages are fresh, and so zero already.
  if (variable.size() <= AddressSpace::page_size)
    std::memset(forever<AddressSpace>().backing(address), 0, variable.size());
  if (of_library) {
    module.library->managed.emplace(variable.name, address);
  } else {
    module.variables.push_back(address);
  }
  return {address};
}

const Program& program_of(Module& module, std::string* log = nullptr) {
  if (module.program) return *module.program;
  require_ptx(module.code);
  const auto meets = [](const std::string& unit) { return unit.find("cudaCGSynchronize") != std::string::npos; };
  if (std::ranges::any_of(module.code->units, meets)) module.code->units.emplace_back(grid_barrier_ptx);
  const auto loaded = ptx::link(module.code->units).and_then([&](std::string text) {
    return Program::load(std::move(text),
                         [&](const ptx::Variable& variable) { return place_variable(module, variable); });
  });
  if (!loaded) set_if_wanted(log, loaded.error());
  require(loaded.has_value(), CUDA_ERROR_INVALID_PTX);
  module.code->units.clear();
  return *(module.program = *loaded);
}

void unload(CUmodule handle) {
  const std::shared_ptr<Module> module = forever<Modules>().remove(handle);
  module->context->cleanups.erase(handle);
  for (const auto& [name, function] : module->functions) forever<Functions>().remove(function);
  std::ranges::for_each(module->variables, release);
  if (module->library != nullptr)
    std::erase_if(module->library->modules, [&](const auto& entry) { return entry.second == handle; });
}

void unload_when_idle(CUmodule handle) {
  const std::shared_ptr<Context> context = forever<Modules>()[handle]->context;
  if (!forever<Modules>()[handle]->functions.empty()) wait_until([&] { return context->busy_streams.empty(); });
  flush_output(*context);
  if (forever<Modules>().contains(handle)) unload(handle);
}

CUmodule add_module(const std::shared_ptr<Context>& context, Code code, Library* library) {
  CUmodule handle = forever<Modules>().add(std::make_shared<Module>(Module{context, library, std::move(code)}));
  context->cleanups[handle] = [handle] { unload(handle); };
  return handle;
}

// A module is compiled as it is loaded, unlike a library. Only the lack of PTX waits until it matters.
template <class Read, class Source>
void load_module(CUmodule* made, Read read, Source source, const JitOptions& options = {}) {
  require(made != nullptr);
  const std::shared_ptr<Context> context = current_context();
  CUmodule handle = add_module(context, read(source, options), nullptr);
  const std::shared_ptr<Module> module = forever<Modules>()[handle];
  std::string log;
  try {
    if (!module->code || module->code->kind != image::DeviceCode::Kind::machine_only) program_of(*module, &log);
  } catch (const Failure&) {
    options.write_logs(log);
    unload(handle);
    throw;
  }
  options.write_logs(log);
  *made = handle;
}

// With no context, a library answers from the first device's primary one.
std::shared_ptr<Module> module_of(Library& library, std::shared_ptr<Context> context = nullptr) {
  if (!context) context = current_context_if_any();
  if (!context) context = primary_context(0);
  if (!library.code) library.code = code_in_memory(library.wrapper);
  CUmodule& handle = library.modules[context->id];
  if (handle == nullptr) handle = add_module(context, *library.code, &library);
  return forever<Modules>()[handle];
}

std::vector<std::string> kernel_names(Module& module) {
  std::vector<std::string> names;
  for (const ptx::Function& function : program_of(module).module.functions)
    if (function.is_kernel && function.has_body) names.emplace_back(function.name);
  return names;
}

CUkernel library_kernel(Library& library, const std::string& name) {
  CUkernel& handle = library.kernels[name];
  if (handle == nullptr)
    handle = forever<LibraryKernels>().add(std::make_shared<LibraryKernel>(LibraryKernel{&library, name}));
  return handle;
}

std::shared_ptr<Function> function_named(Module& module, const char* name) {
  if (const auto known = module.functions.find(&deref(name)); known != module.functions.end())
    return forever<Functions>()[known->second];
  const ptx::Module& source = program_of(module).module;
  const ptx::Function* const found = source.find_function(name);
  require(found != nullptr && found->is_kernel && found->has_body, CUDA_ERROR_NOT_FOUND);
  auto function = std::make_shared<Function>(
      Function{&module, std::make_shared<Kernel>(module.program, found - source.functions.data(), driver().gpu)});
  if (module.library != nullptr) function->origin = forever<LibraryKernels>()[library_kernel(*module.library, name)];
  module.functions[name] = forever<Functions>().add(function);
  return function;
}

// Its address, or its handle if it is a reference, and its size.
template <class Wanted>
std::pair<uint64_t, uint64_t> variable_named(Module& module, const char* name, Wanted wanted) {
  const Program& program = program_of(module);
  const auto& variables = program.module.variables;
  const auto found = std::ranges::find(variables, &deref(name), &ptx::Variable::name);
  require(found != variables.end() && wanted(*found) && program.addresses[found - variables.begin()] != 0,
          CUDA_ERROR_NOT_FOUND);
  return {program.addresses[found - variables.begin()], found->size()};
}

void get_global(CUdeviceptr* address, size_t* size, Module& module, const char* name, bool only_managed = false) {
  const auto found =
      variable_named(module, name, [&](const ptx::Variable& v) { return only_managed ? v.managed : !is_reference(v); });
  set_if_wanted(address, found.first);
  set_if_wanted(size, found.second);
}

}  // namespace

void require_loadable(std::string_view ptx, const JitOptions& options) {
  const auto fault = options.first_fault();
  require(!fault || !fault->is_refused);
  const std::vector<report::Finding> errors =
      ptx::errors_in(ptx, {driver().gpu, target::driver_for_cuda(CUDA_VERSION)});
  if (errors.empty()) return;
  std::string log;
  for (const report::Finding& error : errors)
    log += fmt::format("line {}; error: {}\n", error.place.line, error.message);
  options.write_logs(log);
  const std::string& kind = errors.front().kind;
  require(kind != "byte-order-mark" && kind != "text-encoding" && ptx.find(".version") != std::string_view::npos,
          CUDA_ERROR_INVALID_IMAGE);
  require(kind != "version-too-new" && kind != "unknown-version", CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  throw Failure{CUDA_ERROR_INVALID_PTX};
}

std::shared_ptr<Function> find_function(CUfunction handle, const std::shared_ptr<Context>& context) {
  driver();
  if (forever<Functions>().contains(handle)) return forever<Functions>()[handle];
  const std::shared_ptr<LibraryKernel> kernel = forever<LibraryKernels>()[reinterpret_cast<CUkernel>(handle)];
  return function_named(*module_of(*kernel->library, context), kernel->name.c_str());
}

std::shared_ptr<Function> function_on(CUkernel kernel, CUdevice ordinal) {
  const std::shared_ptr<Context> current = current_context_if_any();
  return find_function(reinterpret_cast<CUfunction>(kernel),
                       current && current->device == ordinal ? current : primary_context(ordinal));
}

namespace api {

void cuModuleLoad(CUmodule* made, const char* path) { load_module(made, code_in_file, path); }

void cuModuleLoadData(CUmodule* made, const void* image) { load_module(made, code_in_memory, image); }

void cuModuleLoadFatBinary(CUmodule* made, const void* image) { load_module(made, code_in_memory, image); }

void cuModuleLoadDataEx(CUmodule* made, const void* image, unsigned count, CUjit_option* options, void** values) {
  require(count == 0 || (options != nullptr && values != nullptr));
  load_module(made, code_in_memory, image, {count, options, values});
}

void cuModuleUnload(CUmodule handle) {
  driver();
  require(forever<Modules>()[handle]->library == nullptr, CUDA_ERROR_NOT_PERMITTED);
  unload_when_idle(handle);
}

void cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) { deref(mode) = CU_MODULE_LAZY_LOADING; }

void cuModuleGetFunction(CUfunction* found, CUmodule handle, const char* name) {
  deref(found) = Functions::handle_of(function_named(*forever<Modules>()[handle], name).get());
}

void cuModuleGetFunctionCount(unsigned* count, CUmodule handle) {
  deref(count) = kernel_names(*forever<Modules>()[handle]).size();
}

void cuModuleEnumerateFunctions(CUfunction* found, unsigned room, CUmodule handle) {
  const std::shared_ptr<Module> module = forever<Modules>()[handle];
  for (unsigned index = 0; const std::string& name : kernel_names(*module))
    if (index < room) (&deref(found))[index++] = Functions::handle_of(function_named(*module, name.c_str()).get());
}

void cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule handle, const char* name) {
  get_global(address, size, *forever<Modules>()[handle], name);
}

void cuModuleGetTexRef(CUtexref* found, CUmodule handle, const char* name) {
  deref(found) = reinterpret_cast<CUtexref>(variable_named(*forever<Modules>()[handle], name, is_reference).first);
}

void cuModuleGetSurfRef(CUsurfref* found, CUmodule handle, const char* name) {
  deref(found) = reinterpret_cast<CUsurfref>(variable_named(*forever<Modules>()[handle], name, is_reference).first);
}

void cuLibraryLoadData(CUlibrary* made, const void* code, CUjit_option* options, void** values, unsigned count,
                       CUlibraryOption*, void**, unsigned) {
  driver();
  require(made != nullptr && code != nullptr);
  *made = forever<Libraries>().add(std::make_shared<Library>(
      image::is_wrapper(code) ? Library{code} : Library{.code = code_in_memory(code, {count, options, values})}));
}

void cuLibraryLoadFromFile(CUlibrary* made, const char* path, CUjit_option* options, void** values, unsigned count,
                           CUlibraryOption*, void**, unsigned) {
  deref(made) = forever<Libraries>().add(
      std::make_shared<Library>(Library{.code = code_in_file(path, {count, options, values})}));
}

void cuLibraryUnload(CUlibrary handle) {
  const std::shared_ptr<Library> library = forever<Libraries>().remove(handle);
  while (!library->modules.empty()) unload_when_idle(library->modules.begin()->second);
  for (const auto& [name, kernel] : library->kernels) forever<LibraryKernels>().remove(kernel);
  for (const auto& [name, address] : library->managed) release(address);
}

void cuLibraryGetKernel(CUkernel* found, CUlibrary handle, const char* name) {
  deref(found) =
      LibraryKernels::handle_of(function_named(*module_of(*forever<Libraries>()[handle]), name)->origin.get());
}

void cuLibraryGetKernelCount(unsigned* count, CUlibrary handle) {
  deref(count) = kernel_names(*module_of(*forever<Libraries>()[handle])).size();
}

void cuLibraryEnumerateKernels(CUkernel* found, unsigned room, CUlibrary handle) {
  const std::shared_ptr<Library> library = forever<Libraries>()[handle];
  for (unsigned index = 0; const std::string& name : kernel_names(*module_of(*library)))
    if (index < room) (&deref(found))[index++] = library_kernel(*library, name);
}

void cuLibraryGetModule(CUmodule* found, CUlibrary handle) {
  deref(found) = Modules::handle_of(module_of(*forever<Libraries>()[handle], current_context()).get());
}

void cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  get_global(address, size, *module_of(*forever<Libraries>()[handle], current_context()), name);
}

void cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  get_global(address, size, *module_of(*forever<Libraries>()[handle]), name, true);
}

void cuKernelGetFunction(CUfunction* found, CUkernel kernel) {
  forever<LibraryKernels>()[kernel];
  deref(found) = Functions::handle_of(find_function(reinterpret_cast<CUfunction>(kernel), current_context()).get());
}

void cuKernelGetLibrary(CUlibrary* found, CUkernel kernel) {
  deref(found) = Libraries::handle_of(forever<LibraryKernels>()[kernel]->library);
}

}  // namespace api
}  // namespace cuwhy::cpu
