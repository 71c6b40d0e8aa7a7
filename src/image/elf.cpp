#include "image/elf.h"

#include <fmt/format.h>

#include <algorithm>

#include "image/bytes.h"

namespace cuwhy::image {
namespace {

// A cubin declares its shared and zeroed memory in sections of NVIDIA's own types, which take no room in the file.
bool has_bytes(const Elf64_Ehdr& file, const Elf64_Shdr& section) {
  const bool device_memory = file.e_machine == EM_CUDA && section.sh_type >= SHT_LOPROC && section.sh_flags & SHF_WRITE;
  return section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS && !device_memory;
}

}  // namespace

Result<Elf> Elf::parse(std::string_view bytes) {
  if (!starts(bytes)) return failure("it is not an ELF file");
  const auto header = read<Elf64_Ehdr>(bytes);
  if (!header) return failure("it ends inside its ELF header");
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB) {
    return failure("it is a 32-bit or big-endian ELF file, and only 64-bit little-endian ones are supported");
  }
  Elf elf;
  elf.header_ = *header;
  if (header->e_shoff == 0) return elf;

  // Numbers too large for the file's header stand in the first section's.
  const auto first = read<Elf64_Shdr>(bytes, header->e_shoff);
  const uint64_t count = header->e_shnum == 0 && first ? first->sh_size : header->e_shnum;
  if (!first || count > (bytes.size() - header->e_shoff) / sizeof(Elf64_Shdr)) {
    return failure("its table of sections lies past its end, so it is cut short or damaged");
  }
  for (uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr section = *read<Elf64_Shdr>(bytes, header->e_shoff + index * sizeof(Elf64_Shdr));
    const auto content = has_bytes(*header, section) ? slice(bytes, section.sh_offset, section.sh_size) : "";
    if (!content) return failure(fmt::format("its section {} lies past its end, so it is cut short or damaged", index));
    elf.sections_.push_back({.header = section, .bytes = *content});
  }
  const uint32_t names = header->e_shstrndx == SHN_XINDEX ? first->sh_link : header->e_shstrndx;
  if (names >= count) return failure("its table of section names is missing");
  for (Section& section : elf.sections_) section.name = string_at(elf.sections_[names].bytes, section.header.sh_name);
  return elf;
}

const Elf::Section* Elf::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

void Elf::for_each_symbol(uint32_t table, const std::function<void(std::string_view, const Elf64_Sym&)>& visit) const {
  const auto section = std::ranges::find(sections_, table, [](const Section& s) { return s.header.sh_type; });
  if (section == sections_.end() || section->header.sh_link >= sections_.size()) return;
  const std::string_view names = sections_[section->header.sh_link].bytes;
  for (uint64_t at = 0; const auto symbol = read<Elf64_Sym>(section->bytes, at); at += sizeof(Elf64_Sym)) {
    visit(string_at(names, symbol->st_name), *symbol);
  }
}

}  // namespace cuwhy::image
