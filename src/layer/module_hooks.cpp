#include "checker/lifetime.h"
#include "checker/memory.h"
#include "checker/refused_loads.h"
#include "checker/stalls.h"
#include "checker/twins.h"
#include "layer/hook.h"
#include "support/files.h"

namespace cuwhy::layer {
namespace {

// The runtime makes these calls for itself, and its failures surface in the call that the program made.
void note_handle(CUresult status, const void* output) {
  if (!checker::is_inside_runtime()) checker::note_output(status, output);
}

image::JitOptions jit_options() { return {}; }
image::JitOptions jit_options(unsigned count, CUjit_option* names, void** values) { return {count, names, values}; }
image::JitOptions jit_options(CUjit_option* names, void** values, unsigned count, auto... /*library options*/) {
  return {count, names, values};
}

template <auto note>
constexpr auto load = [](auto real, auto* output, auto image, auto... rest) {
  checker::Load what = {.options = jit_options(rest...)};
  if constexpr (std::is_same_v<decltype(image), const char*>) {
    what.path = image;
  } else {
    what.image = image;
  }
  const checker::Compiling compiling(checker::size_if_ptx(what.image), false);
  const CUresult status =
      checker::load_and_explain(what, [&] { return checker::with_room([&] { return real(output, image, rest...); }); });
  note_handle(status, output);
  if (status != CUDA_SUCCESS && std::is_same_v<decltype(image), const void*>) checker::report_if_damaged(image);
  if (status != CUDA_SUCCESS) return status;
  if constexpr (std::is_same_v<decltype(output), CUmodule*>) {
    note(image, *output, nullptr);
  } else {
    note(image, nullptr, *output);
  }
  return status;
};

constexpr auto get_kernel = [](auto real, auto* output, auto image, const char* name) {
  const CUresult status = real(output, image, name);
  if (status == CUDA_SUCCESS) checker::note_kernel(*output, image, name);
  if (status != CUDA_SUCCESS) checker::report_if_damaged(checker::image_of(image).get());
  if (status != CUDA_SUCCESS) checker::explain_late_refusal(status, checker::image_of(image).get());
  if (status != CUDA_SUCCESS && !checker::image_of(image)) checker::blame_failed_call(word(image));
  note_handle(status, output);
  return status;
};

constexpr auto list_kernels = [](auto real, auto* output, unsigned count, auto image) {
  std::fill_n(output, output ? count : 0, nullptr);
  const CUresult status = real(output, count, image);
  for (unsigned index = 0; status == CUDA_SUCCESS && index < count && output[index]; index++)
    checker::note_kernel(output[index], image, nullptr);
  return status;
};

template <facts::Memory memory>
constexpr auto get_variable = [](auto real, CUdeviceptr* address, size_t* size, auto handle, const char* name) {
  size_t bytes = 0;
  const CUresult status = real(address, size || !address ? size : &bytes, handle, name);
  note_handle(status, address);
  if (status != CUDA_SUCCESS || !address) return status;
  if (checker::current_context()) checker::adopt(memory, *address, size ? *size : bytes, name);
  if (const auto image = checker::image_of(handle)) checker::prepare_variables(*image);
  return status;
};

constexpr auto unload = [](auto real, auto handle) { return checker::unload(handle, [&] { return real(handle); }); };

}  // namespace

HOOK(cuModuleLoadData, load<checker::note_loaded>)
HOOK(cuModuleLoadDataEx, load<checker::note_loaded>)
HOOK(cuModuleLoadFatBinary, load<checker::note_loaded>)
HOOK(cuLibraryLoadData, load<checker::note_loaded>)
HOOK(cuModuleLoad, load<checker::note_loaded_file>)
HOOK(cuLibraryLoadFromFile, load<checker::note_loaded_file>)
HOOK(cuModuleUnload, unload)
HOOK(cuLibraryUnload, unload)

HOOK(cuModuleGetFunction, get_kernel)
HOOK(cuLibraryGetKernel, get_kernel)
HOOK(cuModuleEnumerateFunctions, list_kernels)
HOOK(cuLibraryEnumerateKernels, list_kernels)
HOOK(cuModuleGetGlobal_v2, get_variable<facts::Memory::global_variable>)
HOOK(cuLibraryGetGlobal, get_variable<facts::Memory::global_variable>)
HOOK(cuLibraryGetManaged, get_variable<facts::Memory::global_variable>)
HOOK(cuKernelGetFunction, [](auto real, CUfunction* function, CUkernel kernel) {
  const CUresult status = real(function, kernel);
  if (status == CUDA_SUCCESS) checker::note_function_of_kernel(*function, kernel);
  return status;
})
HOOK(cuLibraryGetModule, [](auto real, CUmodule* module, CUlibrary library) {
  const CUresult status = real(module, library);
  if (status == CUDA_SUCCESS) checker::note_module_of_library(*module, library);
  return status;
})

HOOK(cuLinkAddData_v2, [](auto real, CUlinkState link, CUjitInputType type, void* data, size_t size, auto... rest) {
  const bool is_text = type == CU_JIT_INPUT_PTX && data;
  const CUresult status = checker::load_and_explain({.unit = {static_cast<const char*>(data), is_text ? size : 0}},
                                                    [&] { return real(link, type, data, size, rest...); });
  if (status == CUDA_SUCCESS) checker::note_link_input(link, type, {static_cast<const char*>(data), size});
  return status;
})
HOOK(cuLinkAddFile_v2, [](auto real, CUlinkState link, CUjitInputType type, const char* path, auto... rest) {
  const CUresult status = checker::load_and_explain({.path = type == CU_JIT_INPUT_PTX ? path : nullptr},
                                                    [&] { return real(link, type, path, rest...); });
  if (status != CUDA_SUCCESS) return status;
  if (const Result<MappedFile> file = MappedFile::open(path)) checker::note_link_input(link, type, file->bytes());
  return status;
})
HOOK(cuLinkComplete, [](auto real, CUlinkState link, void** cubin, size_t* size) {
  size_t bytes = 0;
  const CUresult status = real(link, cubin, size ? size : &bytes);
  if (status == CUDA_SUCCESS && cubin)
    checker::note_linked(link, {static_cast<const char*>(*cubin), size ? *size : bytes});
  return status;
})
HOOK(cuLinkDestroy, [](auto real, CUlinkState link) {
  checker::forget_link(link);
  return real(link);
})

}  // namespace cuwhy::layer
