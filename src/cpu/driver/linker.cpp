// The link API. What it gives in place of a cubin is PTX, which the module loader takes as well.
#include "cpu/driver/modules.h"
#include "image/device_code.h"
#include "ptx/link.h"
#include "support/files.h"

namespace cuwhy::cpu {
namespace {

struct Linker {
  std::vector<std::string> units;
  std::string result;
  std::vector<CUjit_option> names;
  std::vector<void*> values, given;

  // Writing a log overwrites its size, so each use gets a copy.
  image::JitOptions options() {
    given = values;
    return {static_cast<unsigned>(names.size()), names.data(), given.data()};
  }
};

using Linkers = Handles<Linker, CUlinkState>;

void add_input(CUlinkState handle, CUjitInputType type, std::string_view bytes) {
  const std::shared_ptr<Linker> linker = forever<Linkers>()[handle];
  // The one archive that programs link is the device runtime, for which the engine has its own.
  if (type == CU_JIT_INPUT_LIBRARY) return;
  if (type == CU_JIT_INPUT_PTX) {
    bytes = bytes.substr(0, bytes.find('\0'));
    require_loadable(bytes, linker->options());
    return void(linker->units.emplace_back(bytes));
  }
  const Result<image::DeviceCode> code = image::device_code(bytes, driver().gpu);
  if (!code || code->kind != image::DeviceCode::Kind::ptx) unsupported("linking code that carries no PTX");
  linker->units.insert(linker->units.end(), code->units.begin(), code->units.end());
}

}  // namespace

namespace api {

void cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* made) {
  current_context();
  auto linker = std::make_shared<Linker>();
  linker->names.assign(options, options + (options != nullptr && values != nullptr ? count : 0));
  linker->values.assign(values, values + linker->names.size());
  linker->options().write_logs("");
  deref(made) = forever<Linkers>().add(linker);
}

void cuLinkAddData_v2(CUlinkState handle, CUjitInputType type, void* data, size_t size, const char*, unsigned,
                      CUjit_option*, void**) {
  add_input(handle, type, {&deref(static_cast<const char*>(data)), size});
}

void cuLinkAddFile_v2(CUlinkState handle, CUjitInputType type, const char* path, unsigned, CUjit_option*, void**) {
  const Result<std::string> bytes = read_file(&deref(path));
  require(bytes.has_value(), CUDA_ERROR_FILE_NOT_FOUND);
  add_input(handle, type, *bytes);
}

void cuLinkComplete(CUlinkState handle, void** image, size_t* size) {
  const std::shared_ptr<Linker> linker = forever<Linkers>()[handle];
  Result<std::string> linked = ptx::link(linker->units);
  if (!linked) linker->options().write_logs(linked.error());
  require(linked.has_value(), CUDA_ERROR_INVALID_PTX);
  linker->result = std::move(*linked);
  set_if_wanted(image, linker->result.data());
  set_if_wanted(size, linker->result.size() + 1);
}

void cuLinkDestroy(CUlinkState handle) { forever<Linkers>().remove(handle); }

}  // namespace api
}  // namespace cuwhy::cpu
