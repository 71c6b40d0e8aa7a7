#include "image/line_table.h"

#include <fmt/format.h>

#include <climits>

#include "image/bytes.h"

namespace cuwhy::image {
namespace {

// Reads zeros once it is past the end.
struct Cursor {
  std::string_view rest;

  std::string_view take(uint64_t size) {
    const std::string_view part = rest.substr(0, size);
    rest.remove_prefix(part.size());
    return part;
  }
  template <class T>
  T fixed() {
    return read<T>(take(sizeof(T))).value_or(0);
  }
  std::string_view string() { return string_at(take(string_at(rest).size() + 1)); }
  uint64_t leb128(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    return value;
  }
};

enum Opcode : uint8_t { extended, copy, advance_pc, advance_line, set_file, const_add_pc = 8, fixed_advance_pc };
enum ExtendedOpcode : uint8_t { end_sequence = 1, set_address, inlined_call = 0x90 };

// Every function starts at address 0 of a section of its own, so only the relocation says which one is meant.
std::map<const char*, uint32_t> relocated_symbols(const Elf& cubin, const Elf::Section& table) {
  std::map<const char*, uint32_t> symbols;
  for (const auto& [prefix, size] : {std::pair(".rel", sizeof(Elf64_Rel)), std::pair(".rela", sizeof(Elf64_Rela))}) {
    const Elf::Section* section = cubin.find_section(prefix + std::string(table.name));
    for (uint64_t at = 0; const auto entry = read<Elf64_Rel>(section ? section->bytes : "", at); at += size) {
      if (entry->r_offset < table.bytes.size()) symbols[&table.bytes[entry->r_offset]] = ELF64_R_SYM(entry->r_info);
    }
  }
  return symbols;
}

// One unit of a section: a header, and the program of a state machine whose output is the rows.
class Unit {
 public:
  Unit(LineTable& table, const std::map<const char*, uint32_t>& symbols) : table_(table), symbols_(symbols) {}

  void run(Cursor program) {
    if (program.fixed<uint16_t>() != 2) return;
    read_header({program.take(program.fixed<uint32_t>())});
    if (line_range_ == 0) return;
    start_sequence();
    while (!program.rest.empty()) step(program);
  }

 private:
  void read_header(Cursor header) {
    instruction_size_ = header.fixed<uint8_t>();
    header.take(1);
    line_base_ = header.fixed<int8_t>();
    line_range_ = header.fixed<uint8_t>();
    operand_counts_ = header.take(header.fixed<uint8_t>() - 1);
    std::vector<std::string_view> folders;
    for (std::string_view folder; !(folder = header.string()).empty();) folders.push_back(folder.substr(0, PATH_MAX));
    earlier_files_ = table_.files.size();
    constexpr size_t kMostFiles = 20'000;
    for (std::string_view name; !(name = header.string()).empty() && table_.files.size() < kMostFiles;) {
      const uint64_t folder = header.leb128() - 1;
      header.leb128();  // its time
      header.leb128();  // its size
      const bool relative = folder < folders.size() && name[0] != '/';
      table_.files.push_back(relative ? fmt::format("{}/{}", folders[folder], name) : std::string(name));
    }
  }

  uint32_t file_number(uint64_t in_unit) const {
    return in_unit - 1 < table_.files.size() - earlier_files_ ? earlier_files_ + in_unit : 0;
  }

  void start_sequence() {
    rows_.clear();
    row_ = {.file = file_number(1), .line = 1};
  }

  void advance(uint64_t instructions) { row_.address += instructions * instruction_size_; }

  void step(Cursor& program) {
    const uint8_t opcode = program.fixed<uint8_t>();
    const unsigned first_special = operand_counts_.size() + 1;
    if (opcode >= first_special) {
      advance((opcode - first_special) / line_range_);
      row_.line += line_base_ + (opcode - first_special) % line_range_;
      return rows_.push_back(row_);
    }
    switch (opcode) {
      case extended: return step_extended({program.take(program.leb128())});
      case copy: return rows_.push_back(row_);
      case advance_pc: return advance(program.leb128());
      case advance_line: row_.line += program.leb128(true); return;
      case set_file: row_.file = file_number(program.leb128()); return;
      case const_add_pc: return advance((255 - first_special) / line_range_);
      case fixed_advance_pc: row_.address += program.fixed<uint16_t>(); return;
      default:
        for (uint8_t left = operand_counts_[opcode - 1]; left > 0; --left) program.leb128();
    }
  }

  void step_extended(Cursor operation) {
    const uint8_t opcode = operation.fixed<uint8_t>();
    if (opcode == inlined_call) {
      row_.caller = operation.leb128();
    } else if (opcode == set_address) {
      if (const auto symbol = symbols_.find(operation.rest.data()); symbol != symbols_.end())
        function_ = symbol->second;
      row_.address = operation.fixed<uint64_t>();
    } else if (opcode == end_sequence) {
      rows_.push_back({.address = row_.address});
      table_.functions[function_] = rows_;
      start_sequence();
    }
  }

  LineTable& table_;
  const std::map<const char*, uint32_t>& symbols_;
  uint8_t instruction_size_ = 0, line_range_ = 0;
  int8_t line_base_ = 0;
  std::string_view operand_counts_;
  size_t earlier_files_ = 0;
  uint32_t function_ = 0;
  LineTable::Row row_;
  std::vector<LineTable::Row> rows_;
};

}  // namespace

LineTable read_line_table(const Elf& cubin, std::string_view section_name) {
  LineTable table;
  const Elf::Section* section = cubin.find_section(section_name);
  if (!section) return table;
  const auto symbols = relocated_symbols(cubin, *section);
  for (Cursor units = {section->bytes}; !units.rest.empty();) {
    Unit(table, symbols).run({units.take(units.fixed<uint32_t>())});
  }
  return table;
}

}  // namespace cuwhy::image
