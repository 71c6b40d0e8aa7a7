#include "causes/symbols.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "image/elf.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using report::Place;

uint32_t number_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return static_cast<uint32_t>(value);
}

std::string text_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text ? text : "";
}

std::string absolute(Dwarf_Die& unit, const char* file) {
  if (!file) return "";
  return file[0] == '/' ? file : text_in(unit, DW_AT_comp_dir) + "/" + file;
}

// The inlined calls that hold an address, outermost first.
void find_inlined(Dwarf_Die& parent, uint64_t address, std::vector<Dwarf_Die>& found) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const bool holds = dwarf_haspc(&child, address) > 0;
    if (holds && dwarf_tag(&child) == DW_TAG_inlined_subroutine) found.push_back(child);
    if (holds || dwarf_tag(&child) == DW_TAG_namespace) find_inlined(child, address, found);
    if (holds) return;
  }
}

// A local variable, with its offset from the frame's top as its address.
std::optional<facts::Array> in_frame(Dwarf_Die& variable) {
  Dwarf_Attribute attribute;
  Dwarf_Op* place = nullptr;
  size_t steps = 0;
  Dwarf_Die type;
  Dwarf_Word size = 0;
  if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &attribute), &place, &steps) != 0 || steps != 1 ||
      place->atom != DW_OP_fbreg ||
      !dwarf_formref_die(dwarf_attr_integrate(&variable, DW_AT_type, &attribute), &type) ||
      dwarf_aggregate_size(&type, &size) != 0)
    return std::nullopt;
  return facts::Array{facts::Memory::host_local, place->number, size, 0, 0, text_in(variable, DW_AT_name)};
}

bool counts_from_top(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  Dwarf_Op* base = nullptr;
  size_t steps = 0;
  return dwarf_getlocation(dwarf_attr(&function, DW_AT_frame_base, &attribute), &base, &steps) == 0 && steps == 1 &&
         base->atom == DW_OP_call_frame_cfa;
}

// Those that are in scope at an address.
void find_locals(Dwarf_Die& scope, uint64_t address, bool is_in_function, std::vector<facts::Array>& found) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (is_in_function && (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)) {
      if (const std::optional<facts::Array> local = in_frame(child)) found.push_back(*local);
    } else if (tag == DW_TAG_namespace || dwarf_haspc(&child, address) > 0) {
      find_locals(child, address, tag == DW_TAG_subprogram ? counts_from_top(child) : is_in_function, found);
    }
  }
}

}  // namespace

class Symbols::Binary {
 public:
  explicit Binary(const std::string& path)
      : name_(path.substr(path.rfind('/') + 1)),
        bytes_(MappedFile::open(path)),
        descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)),
        dwarf_(dwarf_begin(descriptor_, DWARF_C_READ)) {
    const Result<image::Elf> file =
        bytes_.and_then([](const MappedFile& mapped) { return image::Elf::parse(mapped.bytes()); });
    for (const uint32_t table : {SHT_DYNSYM, SHT_SYMTAB}) {
      if (!file) break;
      file->for_each_symbol(table, [&](std::string_view name, const Elf64_Sym& symbol) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0)
          functions_.push_back({symbol.st_value, symbol.st_size, name});
      });
    }
    std::ranges::sort(functions_, {}, &Function::start);
  }
  Binary(const Binary&) = delete;
  ~Binary() {
    dwarf_end(dwarf_);
    close(descriptor_);
  }

  std::vector<Place> places_of(uint64_t address) const {
    std::vector<Place> places = {{.binary = name_}};
    Dwarf_Die unit;
    for (Dwarf_CU* at = nullptr; dwarf_ && dwarf_get_units(dwarf_, at, &at, nullptr, nullptr, &unit, nullptr) == 0;)
      if (dwarf_haspc(&unit, address) > 0 && add_lines(unit, address, places)) break;
    const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
    if (after != functions_.begin() && address - std::prev(after)->start < std::prev(after)->size) {
      // The compiler's clones end in ".cold", ".part.0" and the like.
      const std::string_view symbol = std::prev(after)->name;
      places.back().function = short_name(std::string(symbol.substr(0, symbol.find('.'))));
    }
    return places;
  }

  std::vector<facts::Array> locals_at(uint64_t address) const {
    std::vector<facts::Array> locals;
    Dwarf_Die unit;
    for (Dwarf_CU* at = nullptr; dwarf_ && dwarf_get_units(dwarf_, at, &at, nullptr, nullptr, &unit, nullptr) == 0;)
      if (dwarf_haspc(&unit, address) > 0) find_locals(unit, address, false, locals);
    return locals;
  }

 private:
  struct Function {
    uint64_t start, size;
    std::string_view name;
  };

  bool add_lines(Dwarf_Die& unit, uint64_t address, std::vector<Place>& places) const {
    Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
    int number = 0;
    if (!line || dwarf_lineno(line, &number) != 0) return false;
    // Columns are left out: they count in the text that nvcc generated, not in the user's.
    places[0].file = absolute(unit, dwarf_linesrc(line, nullptr, nullptr));
    places[0].line = number;
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    std::vector<Dwarf_Die> calls;
    find_inlined(unit, address, calls);
    std::ranges::reverse(calls);
    for (Dwarf_Die& call : calls) {
      const std::string symbol = text_in(call, DW_AT_linkage_name);
      places.back().function = symbol.empty() ? text_in(call, DW_AT_name) : short_name(symbol);
      places.push_back(
          {.file = absolute(unit, dwarf_filesrc(files, number_in(call, DW_AT_call_file), nullptr, nullptr)),
           .line = number_in(call, DW_AT_call_line),
           .binary = name_});
    }
    return true;
  }

  std::string name_;
  Result<MappedFile> bytes_;
  int descriptor_;
  Dwarf* dwarf_;
  std::vector<Function> functions_;
};

Symbols::Symbols() = default;
Symbols::~Symbols() = default;

const std::vector<Place>& Symbols::places_of(const facts::Frame& frame) {
  const auto [entry, is_new] = known_.try_emplace({frame.binary, frame.address});
  if (!is_new) return entry->second;
  if (frame.is_python())
    return entry->second = {
               {.file = frame.binary, .line = static_cast<uint32_t>(frame.address), .function = frame.function}};
  return entry->second = binary_at(frame.binary).places_of(frame.address);
}

const Symbols::Binary& Symbols::binary_at(const std::string& path) {
  std::unique_ptr<Binary>& binary = binaries_[path];
  if (!binary) binary = std::make_unique<Binary>(path);
  return *binary;
}

std::optional<facts::Array> Symbols::variable_left_by(const facts::LocalBuffer& buffer) {
  std::optional<facts::Array> left;
  for (const facts::Array& local : binary_at(buffer.frame.binary).locals_at(buffer.frame.address)) {
    const uint64_t skipped = buffer.offset - local.address;
    if (skipped >= local.size) continue;
    // An optimiser gives variables the same place.
    if (buffer.bytes <= local.size - skipped) return std::nullopt;
    left = local;
  }
  return left;
}

}  // namespace cuwhy::causes
