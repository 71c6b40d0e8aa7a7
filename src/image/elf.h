#pragma once

#include <elf.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace cuwhy::image {

// A 64-bit little-endian ELF file, host or cubin, read within the bounds of its bytes.
class Elf {
 public:
  struct Section {
    std::string_view name;
    Elf64_Shdr header;
    std::string_view bytes;
  };

  static bool starts(std::string_view bytes) { return bytes.starts_with(ELFMAG); }
  static Result<Elf> parse(std::string_view bytes);

  const Elf64_Ehdr& header() const { return header_; }
  std::span<const Section> sections() const { return sections_; }
  const Section* find_section(std::string_view name) const;

  // `table` is SHT_SYMTAB or SHT_DYNSYM. A file without that table has no symbols.
  void for_each_symbol(uint32_t table, const std::function<void(std::string_view name, const Elf64_Sym&)>& visit) const;

 private:
  Elf64_Ehdr header_ = {};
  std::vector<Section> sections_;
};

}  // namespace cuwhy::image
