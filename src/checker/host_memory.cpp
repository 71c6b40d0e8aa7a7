#include "checker/host_memory.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "checker/call.h"
#include "checker/host_heap.h"
#include "facts/foreign.h"
#include "support/files.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using facts::Memory;

struct Variable {
  uint64_t size;
  std::string name;
};
using Variables = std::map<uint64_t, Variable>;

struct Binary {
  std::string path;
  uintptr_t bias, begin, end;
  std::optional<Variables> variables;  // read when first needed
};

struct Statics {
  std::mutex mutex;
  std::vector<Binary> binaries;  // the newest last
  Variables stand_ins;
};

bool is_cuda_code(const image::Elf& file) {
  const image::Elf::Section* imports = file.find_section(".dynstr");
  return file.find_section(".nvFatBinSegment") ||
         (imports && (imports->bytes.find("cudaMemcpy") != std::string_view::npos ||
                      imports->bytes.find("cuMemcpy") != std::string_view::npos));
}

Variables variables_of(const Binary& binary) {
  Variables variables;
  const Result<MappedFile> bytes = MappedFile::open(binary.path.empty() ? "/proc/self/exe" : binary.path);
  const Result<image::Elf> file =
      bytes.and_then([](const MappedFile& mapped) { return image::Elf::parse(mapped.bytes()); });
  if (!file) return variables;
  file->for_each_symbol(SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0) return;
    Variable& variable = variables[binary.bias + symbol.st_value];
    if (symbol.st_size > variable.size) variable = {symbol.st_size, std::string(name)};
  });
  return variables;
}

bool is_loaded(uintptr_t bias) {
  const auto has_bias = [](dl_phdr_info* object, size_t, void* wanted) -> int {
    return object->dlpi_addr == *static_cast<uintptr_t*>(wanted);
  };
  return dl_iterate_phdr(has_bias, &bias) != 0;
}

std::optional<facts::Array> holder(const Variables& variables, uint64_t address, Memory memory) {
  const auto after = variables.upper_bound(address);
  if (after == variables.begin()) return std::nullopt;
  const auto& [start, variable] = *std::prev(after);
  if (address - start >= variable.size) return std::nullopt;
  return facts::Array{.memory = memory, .address = start, .size = variable.size, .name = variable.name};
}

std::optional<facts::Array> static_variable_at(uint64_t address) {
  Statics& statics = forever<Statics>();
  std::unique_lock lock(statics.mutex);
  const auto binary = std::find_if(statics.binaries.rbegin(), statics.binaries.rend(),
                                   [&](const Binary& each) { return each.begin <= address && address < each.end; });
  if (binary == statics.binaries.rend()) return std::nullopt;
  std::optional<facts::Array> found = holder(statics.stand_ins, address, Memory::host_stand_in);
  if (!found && !binary->variables) binary->variables = variables_of(*binary);
  if (!found) found = holder(*binary->variables, address, Memory::host_static);
  const uintptr_t bias = binary->bias;
  lock.unlock();
  return found && is_loaded(bias) ? found : std::nullopt;
}

}  // namespace

void note_host_binary(const std::string& path, const image::Elf& file, uintptr_t bias) {
  const bool is_users = !facts::is_vendor_binary(path) && !facts::is_runtime_binary(path) && is_cuda_code(file);
  // `new` calls malloc from there.
  if (!is_users && path.find("/libstdc++.so") == std::string::npos) return;
  Binary binary = {path, bias, UINTPTR_MAX, 0};
  for (const image::Elf::Section& section : file.sections()) {
    if ((section.header.sh_flags & SHF_ALLOC) == 0) continue;
    binary.begin = std::min<uintptr_t>(binary.begin, bias + section.header.sh_addr);
    binary.end = std::max<uintptr_t>(binary.end, bias + section.header.sh_addr + section.header.sh_size);
  }
  if (checks().calls || checks().memory) watch_heap_calls_from(binary.begin, binary.end, is_users);
  Statics& statics = forever<Statics>();
  const std::lock_guard lock(statics.mutex);
  if (is_users) statics.binaries.push_back(std::move(binary));
}

void note_stand_in(uint64_t address, uint64_t size, const char* name) {
  Statics& statics = forever<Statics>();
  const std::lock_guard lock(statics.mutex);
  statics.stand_ins[address] = {size, name};
}

std::optional<facts::Array> host_buffer_at(uint64_t address, bool with_calls) {
  if (std::optional<facts::Array> block = host_block_at(address, with_calls)) return block;
  return static_variable_at(address);
}

bool is_mapped(uint64_t address, uint64_t size) {
  if (size > uint64_t{1} << 56) return false;
  // MS_ASYNC does nothing but look the range up.
  const uint64_t skipped = address % getpagesize();
  return msync(reinterpret_cast<void*>(address - skipped), size + skipped, MS_ASYNC) == 0 || errno != ENOMEM;
}

}  // namespace cuwhy::checker
