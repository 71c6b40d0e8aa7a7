#include "image/cubin.h"

#include "image/bytes.h"

namespace cuwhy::image {
namespace {

constexpr uint8_t kKernelSymbol = 0x10;
constexpr uint32_t kOldExactFlag = 0x800, kNewExactFlag = 0x8;
constexpr uint8_t kExactAttribute = 9;
constexpr uint64_t kSourceSmInNote = 26, kToolkitInNote = 28;

// A record holds its value, or in the sized format the length of the data that follows.
uint16_t find_attribute(std::string_view records, uint8_t wanted) {
  struct Record {
    uint8_t format, attribute;
    uint16_t value;
  };
  constexpr uint8_t kSized = 4;
  for (uint64_t at = 0; const auto record = read<Record>(records, at);) {
    if (record->attribute == wanted) return record->value;
    at += sizeof(Record) + (record->format == kSized ? record->value : 0);
  }
  return 0;
}

}  // namespace

Result<Cubin> Cubin::parse(std::string_view bytes) {
  auto elf = Elf::parse(bytes);
  if (!elf) return failure("a cubin cannot be read: " + elf.error());
  if (elf->header().e_machine != EM_CUDA) return failure("it is an ELF file for the host, not a cubin");
  return Cubin(std::move(*elf));
}

target::Arch Cubin::arch() const {
  const uint32_t flags = elf_.header().e_flags;
  const uint32_t sm = (has_old_abi() ? flags : flags >> 8) & 0xff;
  const Elf::Section* compatibility = elf_.find_section(".nv.compat");
  // Before sm_90 the old ABI's flag meant something else.
  const bool exact = has_old_abi() ? sm == 90 && flags & kOldExactFlag
                                   : flags & kNewExactFlag ||
                                         (compatibility && find_attribute(compatibility->bytes, kExactAttribute) == 1);
  return {sm, exact ? target::Arch::Scope::exact : target::Arch::Scope::portable};
}

std::string_view Cubin::note() const {
  const Elf::Section* section = elf_.find_section(".note.nv.cuinfo");
  return section ? section->bytes : "";
}

uint32_t Cubin::source_sm() const {
  if (has_old_abi()) return elf_.header().e_flags >> 16 & 0xff;
  return read<uint16_t>(note(), kSourceSmInNote).value_or(arch().sm);
}

uint32_t Cubin::toolkit() const {
  const uint8_t version = has_old_abi() ? elf_.header().e_version : read<uint8_t>(note(), kToolkitInNote).value_or(0);
  return version < 10 ? 0 : version / 10 * 1000 + version % 10 * 10;
}

bool Cubin::is_device_runtime() const {
  bool marked = false;
  elf_.for_each_symbol(SHT_SYMTAB,
                       [&](std::string_view name, const Elf64_Sym&) { marked |= name == kDeviceRuntimeMark; });
  return marked;
}

std::vector<std::string_view> Cubin::kernels() const {
  std::vector<std::string_view> names;
  elf_.for_each_symbol(SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & kKernelSymbol && symbol.st_shndx != SHN_UNDEF) {
      names.push_back(name);
    }
  });
  return names;
}

}  // namespace cuwhy::image
