#include "checker/images.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "facts/obstacle.h"
#include "gpu/cache.h"
#include "image/device_code.h"
#include "image/elf.h"
#include "image/fatbin.h"
#include "image/memory.h"
#include "ptx/link.h"
#include "ptx/parser.h"
#include "support/files.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using Units = Result<std::vector<std::string>>;

struct Linked {
  std::string cubin;
  Units units;
};

struct Registry {
  std::mutex mutex;
  std::map<const void*, std::shared_ptr<Image>> images;
  std::unordered_map<const void*, std::shared_ptr<Kernel>> kernels;
  std::multimap<const Image*, const void*> kernels_of_image;
  std::unordered_set<std::string> names;
  std::map<CUlinkState, Units> links;
  std::vector<Linked> linked;  // the latest few: programs copy the cubin and load it after the link is gone

  void add(const void* handle, std::shared_ptr<Kernel> kernel) {
    const auto known = kernels.find(handle);
    if (known != kernels.end() && known->second->image == kernel->image && known->second->name == kernel->name) return;
    kernels_of_image.emplace(kernel->image.get(), handle);
    kernels[handle] = std::move(kernel);
  }
};

Units units_of(Result<image::DeviceCode> code) {
  if (!code) return failure("its image cannot be read: " + code.error());
  if (code->kind != image::DeviceCode::Kind::ptx) return failure("no PTX for the machine code that runs");
  return std::move(code->units);
}

std::optional<Units> units_of_linked(const void* image) {
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  // Byte by byte, so that a shorter image is not read past its first difference.
  for (const Linked& linked : registry.linked)
    if (std::mismatch(linked.cubin.begin(), linked.cubin.end(), static_cast<const char*>(image)).first ==
        linked.cubin.end())
      return linked.units;
  return std::nullopt;
}

void add_image(std::shared_ptr<Image> image, CUmodule module, CUlibrary library) {
  image->module = module;
  image->library = library;
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.images[module ? static_cast<const void*>(module) : library] = std::move(image);
}

}  // namespace

target::Gpu this_gpu() {
  return target::gpu_with_capability(10 * device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                     device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
}

const Result<Image::Source>& Image::source() {
  if (source_) return *source_;
  if (wrapper) units = units_of(image::device_code_in_memory(wrapper, this_gpu()));
  source_ = units.and_then(ptx::link).map([](std::string text) {
    std::string digest = gpu::digest(text);
    return Source{std::move(text), std::move(digest)};
  });
  units = Units();
  return *source_;
}

const Result<ptx::Module>& Image::parsed() {
  if (!parsed_)
    parsed_ = source().and_then([](const Source& source) {
      return ptx::parse(source.text).map_error([](const std::string& why) { return "its PTX cannot be read: " + why; });
    });
  return *parsed_;
}

std::optional<Image::Variable> Image::variable(const std::string& name) const {
  CUdeviceptr address = 0;
  size_t size = 0;
  const bool found = module ? DRIVER(cuModuleGetGlobal_v2)(&address, &size, module, name.c_str()) == CUDA_SUCCESS
                            : DRIVER(cuLibraryGetGlobal)(&address, &size, library, name.c_str()) == CUDA_SUCCESS ||
                                  DRIVER(cuLibraryGetManaged)(&address, &size, library, name.c_str()) == CUDA_SUCCESS;
  return found ? std::optional(Variable{address, size}) : std::nullopt;
}

CUfunction Image::function(const std::string& name) const {
  CUfunction function = nullptr;
  CUkernel kernel = nullptr;
  if (module) DRIVER(cuModuleGetFunction)(&function, module, name.c_str());
  if (library && DRIVER(cuLibraryGetKernel)(&kernel, library, name.c_str()) == CUDA_SUCCESS)
    DRIVER(cuKernelGetFunction)(&function, kernel);
  return function;
}

CUfunction Kernel::function() const {
  CUfunction function = is_library_kernel ? nullptr : handle;
  if (is_library_kernel) DRIVER(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(handle));
  return function;
}

std::vector<gpu::LoweredKernel::Parameter> Kernel::parameters_by_driver() const {
  std::vector<gpu::LoweredKernel::Parameter> found;
  CUfunction asked = function();
  size_t offset = 0, size = 0;
  while (asked && DRIVER(cuFuncGetParamInfo)(asked, found.size(), &offset, &size) == CUDA_SUCCESS)
    found.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
  return found;
}

void note_loaded(const void* bytes, CUmodule module, CUlibrary library) {
  auto image = std::make_shared<Image>();
  if (image::is_wrapper(bytes)) {
    image->wrapper = bytes;
  } else if (std::optional<Units> linked = units_of_linked(bytes); linked && *linked) {
    image->units = std::move(*linked);
  } else {
    image->units = units_of(image::device_code_in_memory(bytes, this_gpu()));
  }
  add_image(std::move(image), module, library);
}

void note_loaded_file(const char* path, CUmodule module, CUlibrary library) {
  auto image = std::make_shared<Image>();
  image->units = units_of(MappedFile::open(path).and_then(
      [](const MappedFile& file) { return image::device_code(file.bytes(), this_gpu()); }));
  add_image(std::move(image), module, library);
}

void report_if_damaged(const void* bytes) {
  const std::string_view start = image::readable_from(bytes);
  if (!image::is_wrapper(bytes) && !image::starts_fatbin(start) && !start.starts_with(ELFMAG)) return;
  if (const Result<image::DeviceCode> code = image::device_code_in_memory(bytes, this_gpu()); !code)
    facts::report_obstacle("the program's device code is damaged: " + code.error(),
                           "rebuild it, or copy it again from where it was built");
}

void report_if_damaged(const Image* image) {
  if (image) report_if_damaged(image->wrapper);
}

void note_module_of_library(CUmodule module, CUlibrary library) {
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  if (const auto found = registry.images.find(library); found != registry.images.end())
    registry.images[module] = found->second;
}

void note_unloaded(const void* handle) {
  const std::shared_ptr<Image> image = image_of(handle);
  if (!image) return;
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.images.erase(handle);
  for (auto [at, end] = registry.kernels_of_image.equal_range(image.get()); at != end; ++at)
    if (const auto kernel = registry.kernels.find(at->second);
        kernel != registry.kernels.end() && kernel->second->image == image)
      registry.kernels.erase(kernel);
  registry.kernels_of_image.erase(image.get());
}

std::shared_ptr<Image> image_of(const void* handle) {
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.images.find(handle);
  return found == registry.images.end() ? nullptr : found->second;
}

void note_link_input(CUlinkState link, CUjitInputType type, std::string_view input) {
  // Libraries give what the PTX does not define, which leaves a kernel that calls them unchecked.
  if (type == CU_JIT_INPUT_LIBRARY) return;
  const Units added = type == CU_JIT_INPUT_PTX ? Units(std::vector{std::string(input.substr(0, input.find('\0')))})
                                               : units_of(image::device_code(input, this_gpu()));
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  Units& units = registry.links[link];
  if (!added) units = added;
  if (units) units->insert(units->end(), added->begin(), added->end());
}

void note_linked(CUlinkState link, std::string_view cubin) {
  constexpr size_t remembered_links = 16;
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  if (!registry.links.contains(link)) return;
  registry.linked.insert(registry.linked.begin(), {std::string(cubin), registry.links[link]});
  if (registry.linked.size() > remembered_links) registry.linked.pop_back();
}

void forget_link(CUlinkState link) {
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.links.erase(link);
}

void note_kernel(const void* handle, const void* module_or_library, const char* name) {
  std::shared_ptr<Image> image = image_of(module_or_library);
  const bool is_library_kernel = image && image->library == module_or_library;
  auto* function = static_cast<CUfunction>(const_cast<void*>(handle));
  if (!name && (is_library_kernel || DRIVER(cuFuncGetName)(&name, function) != CUDA_SUCCESS))
    DRIVER(cuKernelGetName)(&name, reinterpret_cast<CUkernel>(function));
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  const std::string& kept_name = *registry.names.emplace(name ? name : "(unnamed)").first;

  registry.add(handle, std::shared_ptr<Kernel>(new Kernel{std::move(image), kept_name, function, is_library_kernel}));
}

void note_function_of_kernel(CUfunction function, CUkernel kernel) {
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  if (const auto found = registry.kernels.find(kernel); found != registry.kernels.end())
    registry.add(function, found->second);
}

std::shared_ptr<Kernel> kernel_of(CUfunction handle) {
  Registry& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.kernels.find(handle);
  return found == registry.kernels.end() ? nullptr : found->second;
}

}  // namespace cuwhy::checker
