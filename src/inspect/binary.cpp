#include "inspect/binary.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "image/contents.h"
#include "image/cubin.h"
#include "image/fatbin.h"
#include "support/files.h"

namespace cuwhy::inspect {
namespace {

using image::Entry;
using image::Module;

// Unpacking a large library takes seconds, so only its headers are read. But a module may have no code at all, like the
// one that nvcc adds when it links, and must not sway the verdict. Such modules are tiny, so tiny ones are opened.
constexpr uint64_t kSmallBinary = 8 << 20, kTinyEntry = 8 << 10;

// libcudadevrt is built for every GPU of its toolkit.
constexpr size_t kFewestDeviceRuntimeEntries = 5;
constexpr uint64_t kLargestDeviceRuntime = 4 << 20;

struct Opened {
  bool has_code = false;
  std::string kernel;
  uint32_t toolkit = 0;
};

Opened open_cubin(const image::Cubin& cubin) {
  Opened opened = {.toolkit = cubin.toolkit()};
  cubin.elf().for_each_symbol(SHT_SYMTAB, [&](std::string_view, const Elf64_Sym& symbol) {
    opened.has_code |= ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
  });
  if (const auto kernels = cubin.kernels(); !kernels.empty()) opened.kernel = kernels[0];
  return opened;
}

Result<Opened> open(const Entry& entry, bool is_linked_unit) {
  std::string buffer;
  const auto bytes = image::unpack(entry, buffer);
  if (!bytes) return failure(bytes.error());
  const auto mentions = [&](std::string_view word) { return bytes->find(word) != std::string_view::npos; };
  if (is_linked_unit && mentions(image::kDeviceRuntimeMark)) return Opened{};
  if (entry.kind == Entry::Kind::ptx) return Opened{.has_code = mentions(".entry") || mentions(".func")};
  return image::Cubin::parse(*bytes).map(open_cubin);
}

void count(const Entry& entry, Counts& counts) {
  ++(entry.kind == Entry::Kind::cubin ? counts.cubins
     : entry.kind == Entry::Kind::ptx ? counts.ptx
                                      : counts.lto)[entry.arch];
}

class Reader {
 public:
  Reader(Binary& binary, bool open_all) : binary_(binary), open_all_(open_all) {}

  Result<void> add(Module module) {
    for (const Entry& entry : module.entries) {
      if (entry.kind == Entry::Kind::ptx && entry.arch.sm == 0)
        return failure("its PTX does not begin with `.version` and `.target`; `cuwhy check` says what is wrong");
      note(entry, module.role);
    }
    binary_.link_is_deferred |= module.entries.empty() && module.role == Module::Role::plain;
    // IR for link-time optimisation is not for any one GPU yet.
    std::erase_if(module.entries, [](const Entry& entry) { return entry.kind == Entry::Kind::other; });
    if (module.entries.empty()) return {};

    const bool is_unit = module.role == Module::Role::linked_unit;
    const Entry& largest = *std::ranges::max_element(module.entries, {}, &Entry::size);
    const bool in_doubt = open_all_ || may_lack_code(module, largest.size);
    bool has_code = !in_doubt;
    Code code;
    for (const Entry& entry : module.entries) {
      const bool tells_toolkit = !opened_cubin_ && entry.kind == Entry::Kind::cubin && entry.size <= kSmallBinary;
      if (!open_all_ && !tells_toolkit && (!in_doubt || &entry != &largest)) continue;
      const auto opened = open(entry, is_unit);
      if (!opened) return failure(opened.error());
      has_code |= opened->has_code;
      if (code.kernel.empty()) code.kernel = opened->kernel;
      binary_.toolkit = std::max(binary_.toolkit, opened->toolkit);
      opened_cubin_ |= entry.kind == Entry::Kind::cubin;
    }
    if (!has_code) return {};
    for (Entry& entry : module.entries) entry.stored = {};
    code.module = std::move(module);
    (is_unit ? binary_.units : binary_.modules).push_back(std::move(code));
    return {};
  }

 private:
  void note(const Entry& entry, Module::Role role) {
    count(entry, binary_.all);
    if (role == Module::Role::in_data) count(entry, binary_.in_data);
    if (role == Module::Role::linked_unit) count(entry, binary_.linked_units);
  }

  static bool may_lack_code(const Module& module, uint64_t largest_entry) {
    if (module.role != Module::Role::linked_unit)
      return module.role == Module::Role::plain && largest_entry <= kTinyEntry;
    return module.entries.size() >= kFewestDeviceRuntimeEntries && largest_entry <= kLargestDeviceRuntime;
  }

  Binary& binary_;
  bool open_all_;
  bool opened_cubin_ = false;
};

}  // namespace

Result<Binary> read_binary(std::string path, std::string_view bytes, void (*done_with)(std::string_view)) {
  image::Contents contents = image::find_modules(bytes, done_with);
  if (!contents.damage.empty()) return failure(contents.damage);
  uint64_t unpacked = 0;
  for (const Module& module : contents.modules) {
    for (const Entry& entry : module.entries) unpacked += entry.size;
  }
  Binary binary = {.path = std::move(path), .needs = image::read_needs(bytes)};
  Reader reader(binary, unpacked <= kSmallBinary);
  for (size_t index = 0; Module & module : contents.modules) {
    if (const auto added = reader.add(std::move(module)); !added) return failure(added.error());
    if (++index % 128 == 0) done_with(bytes);
  }
  return binary;
}

Result<Binary> read_binary(const std::string& path) {
  return MappedFile::open(path).and_then(
      [&](const MappedFile& file) { return read_binary(path, file.bytes(), release_pages); });
}

void release_pages(std::string_view bytes) {
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<char*>(bytes.data() - into_page), bytes.size() + into_page, MADV_DONTNEED);
}

}  // namespace cuwhy::inspect
