// Finds each copy of the CUDA runtime in the process, shared or linked statically, before any of it runs. On a GPU its
// entry points are observed. On the CPU device they are redirected to our runtime, which is observed in turn: NVIDIA's
// cannot work with any driver but NVIDIA's.
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "checker/host_memory.h"
#include "checker/lifetime.h"
#include "facts/environment.h"
#include "facts/foreign.h"
#include "facts/obstacle.h"
#include "image/elf.h"
#include "layer/compiler_hooks.h"
#include "layer/detour.h"
#include "layer/hook.h"
#include "layer/runtime_observer.h"
#include "support/files.h"
#include "support/forever.h"

namespace cuwhy::layer {
namespace {

struct Object {
  std::string path;
  uintptr_t bias;
  auto operator<=>(const Object&) const = default;
};

struct EntryPoint {
  std::string name;
  uintptr_t address;
};

struct Seen {
  std::recursive_mutex mutex;
  std::set<Object> objects, started;
  bool is_first_look = true;
};

bool is_cpu_device() {
  static const bool is = getenv(facts::imitated_gpu_variable) != nullptr;
  return is;
}

void* our_runtime() {
  static void* const handle = is_cpu_device() ? dlopen(facts::cpu_runtime_file, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return handle;
}

bool is_our_runtime(const Object& object) {
  link_map* ours = nullptr;
  return our_runtime() && dlinfo(our_runtime(), RTLD_DI_LINKMAP, static_cast<void*>(&ours)) == 0 &&
         ours->l_addr == object.bias;
}

// Programs name their own functions cudaSomething too, so these count only beside the runtime's inner ones.
std::vector<EntryPoint> entry_points(const image::Elf& file, uintptr_t bias) {
  std::vector<EntryPoint> found;
  for (const auto& [table, names] : {std::pair(SHT_DYNSYM, ".dynstr"), std::pair(SHT_SYMTAB, ".strtab")}) {
    const image::Elf::Section* strings = file.find_section(names);
    constexpr std::string_view mark = "__cudaRegisterFatBinary";
    if (!strings || !memmem(strings->bytes.data(), strings->bytes.size(), mark.data(), mark.size())) continue;
    found.clear();
    bool is_runtime = false;
    file.for_each_symbol(table, [&](std::string_view name, const Elf64_Sym& symbol) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
          !(name.starts_with("cuda") || name.starts_with("__cuda")))
        return;
      is_runtime |= name == mark;
      found.push_back({std::string(name), bias + symbol.st_value});
    });
    if (is_runtime) return found;
  }
  return {};
}

// 11 stands for any earlier release too.
int release_of(const std::vector<EntryPoint>& functions) {
  const auto has = [&](std::string_view name) {
    return std::ranges::find(functions, name, &EntryPoint::name) != functions.end();
  };
  return has("cudaBindTexture") ? 11 : has("cudaGetDeviceProperties_v2") ? 12 : 13;
}

// Where a function's arguments have changed, our runtime names the old one after the last release that had it.
const void* our_function(std::string_view name, int release) {
  const std::string_view suffix = name.ends_with("_ptsz") ? "_ptsz" : "";
  name.remove_suffix(suffix.size());
  for (; release < 13; ++release)
    if (const void* old = dlsym(our_runtime(), fmt::format("{}_cuda{}{}", name, release, suffix).c_str())) return old;
  return dlsym(our_runtime(), fmt::format("{}{}", name, suffix).c_str());
}

bool has_hidden_runtime(const image::Elf& file) {
  const image::Elf::Section* imports = file.find_section(".dynstr");
  return file.find_section(".nvFatBinSegment") &&
         !(imports && imports->bytes.find("__cudaRegisterFatBinary") != std::string_view::npos);
}

void patch(const Object& object) {
  const Result<MappedFile> bytes = MappedFile::open(object.path.empty() ? "/proc/self/exe" : object.path);
  const Result<image::Elf> file =
      bytes.and_then([](const MappedFile& mapped) { return image::Elf::parse(mapped.bytes()); });
  if (!file) return;
  checker::note_host_binary(object.path, *file, object.bias);
  hook_if_compiler(object.path, *file, object.bias);
  const std::string name = object.path.empty() ? program_invocation_name : object.path;
  const std::vector<EntryPoint> functions = entry_points(*file, object.bias);
  if (functions.empty()) {
    if (is_cpu_device() && has_hidden_runtime(*file) && !facts::is_vendor_binary(name))
      facts::report_obstacle(
          fmt::format("{} is stripped, so the CUDA runtime inside it cannot be redirected to the CPU device", name),
          "use the build from before `strip` (`strip -g` is fine), or link with `nvcc -cudart shared`, or use --device "
          "gpu");
    return;
  }
  const auto [lowest, highest] = std::ranges::minmax(functions, {}, &EntryPoint::address);
  Detours detours(lowest.address, highest.address, functions.size());
  if (!detours.is_ready()) {
    facts::report_obstacle(fmt::format("the CUDA runtime inside {} cannot be patched", name),
                           "allow the program to make its code writable");
    return;
  }
  const bool redirects = is_cpu_device() && !is_our_runtime(object);
  const int release = release_of(functions);
  for (const EntryPoint& function : functions) {
    if (const void* ours = redirects ? our_function(function.name, release) : nullptr) {
      detours.replace(function.address, ours);
    } else if (const void* observer = redirects ? nullptr : observer_of(function.name)) {
      detours.intercept(function.address, observer);
    }
  }
  dlerror();
}

// An object starts once. If it seems to start again, it was closed and has been loaded afresh at the same address.
void note_start_of(const void* code, Seen& seen) {
  Dl_info symbol;
  link_map* map = nullptr;
  if (dladdr1(code, &symbol, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) return;
  const Object object = {map->l_name, map->l_addr};
  if (!seen.started.insert(object).second) seen.objects.erase(object);
}

void look_at_new_objects(const void* starting_code) {
  std::set<Object> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        static_cast<std::set<Object>*>(data)->insert({object->dlpi_name, object->dlpi_addr});
        return 0;
      },
      &loaded);
  Seen& seen = forever<Seen>();
  const std::lock_guard lock(seen.mutex);
  if (std::exchange(seen.is_first_look, false)) checker::watch_exit();
  std::erase_if(seen.started, [&](const Object& object) { return !loaded.contains(object); });
  note_start_of(starting_code, seen);
  const std::set<Object> before = std::exchange(seen.objects, loaded);
  for (const Object& object : loaded)
    if (!before.contains(object)) patch(object);
}

}  // namespace
}  // namespace cuwhy::layer

// Every library's _init calls this profiling hook, if anyone defines it, before the library's constructors register its
// kernels. Our own constructors would run too late, and not at all for a library that is opened later.
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  const int before = errno;
  try {
    cuwhy::layer::look_at_new_objects(__builtin_return_address(0));
  } catch (const std::exception& error) {
    cuwhy::layer::report_exception(error);
  }
  errno = before;
}
