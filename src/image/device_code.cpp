#include "image/device_code.h"

#include <algorithm>
#include <set>

#include "image/bytes.h"
#include "image/embedded_ptx.h"
#include "image/fatbin.h"
#include "image/memory.h"

namespace cuwhy::image {
namespace {

using Kind = DeviceCode::Kind;

// As in the toolkit's fatbinary_section.h.
struct Wrapper {
  static constexpr uint32_t kMagic = 0x466243b1, kLinked = 2;
  uint32_t magic, version;
  const void* fatbin;
  const void* units;  // if linked: the fat binaries that went into the link, up to a null
};

Result<DeviceCode> ptx_of(const Entry& entry) {
  std::string buffer;
  return unpack(entry, buffer).map([](std::string_view text) { return DeviceCode{Kind::ptx, {std::string(text)}}; });
}

// PTX for another capability may have been preprocessed into other code, so only the cubin's own source stands for it.
Result<DeviceCode> source_of(const Entry& machine_code, const Module& module) {
  const auto could_be_source = [&](const Entry& entry) {
    return entry.kind == Entry::Kind::ptx && entry.arch.sm <= machine_code.arch.sm &&
           entry.arch.scope == machine_code.arch.scope;
  };
  if (!machine_code.may_hold_source() && std::ranges::none_of(module.entries, could_be_source))
    return DeviceCode{Kind::machine_only};

  std::string buffer;
  const auto cubin = unpack(machine_code, buffer).and_then(Cubin::parse);
  if (!cubin) return failure(cubin.error());
  for (const Entry& entry : module.entries) {
    if (could_be_source(entry) && entry.arch.sm == cubin->source_sm()) return ptx_of(entry);
  }
  std::vector<std::string> units = embedded_ptx(*cubin);
  const Kind kind = units.empty() ? Kind::machine_only : Kind::ptx;
  return DeviceCode{kind, std::move(units)};
}

Result<DeviceCode> code_of(const Module& module, const Machine& machine) {
  const Entry* entry = pick(module, machine);
  auto code = !entry ? DeviceCode{} : entry->kind == Entry::Kind::ptx ? ptx_of(*entry) : source_of(*entry, module);
  if (code) code->carried = module.carried();
  return code;
}

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != std::string_view::npos; }

// The words of the `.extern` declarations, which include the names that these units need from others.
std::set<std::string_view> extern_words(const std::vector<std::string>& units) {
  std::set<std::string_view> words;
  for (const std::string_view text : units) {
    for (size_t at = text.find(".extern"); at != std::string_view::npos; at = text.find(".extern", at)) {
      for (const size_t end = std::min(text.find(';', at), text.size()); at < end;) {
        const size_t stop = std::min(text.find_first_of(" \t\r\n()[],;", at), end);
        words.insert(text.substr(at, stop - at));
        at = stop + 1;
      }
    }
  }
  return words;
}

// Whether the host or the units with PTX can reach anything in this unit. Calls of the device runtime stay unresolved.
bool is_needed(const Module& unit, const std::set<std::string_view>& wanted) {
  const auto entry = std::ranges::find(unit.entries, Entry::Kind::cubin, &Entry::kind);
  if (entry == unit.entries.end()) return !unit.entries.empty();
  std::string buffer;
  const auto cubin = unpack(*entry, buffer).and_then(Cubin::parse);
  if (!cubin) return true;
  bool called = false, has_variables = false;
  cubin->elf().for_each_symbol(SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (symbol.st_shndx == SHN_UNDEF || name.empty()) return;
    const unsigned type = ELF64_ST_TYPE(symbol.st_info);
    called |= wanted.contains(name);
    has_variables |= type != STT_FUNC && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL;
  });
  return !cubin->is_device_runtime() && (called || has_variables || !cubin->kernels().empty());
}

// A program linked with -rdc has machine code for the whole, but its PTX stays with the units. Where the whole does not
// suit the GPU, the driver links the units anew.
Result<DeviceCode> linked_code(const Module& whole, const std::vector<Module>& units, Machine machine) {
  const Entry* linked = pick(whole, machine);
  if (linked) machine.gpu = target::gpu_with_capability(linked->arch.sm);
  DeviceCode code = {.kind = Kind::ptx};
  Module all = whole;
  std::vector<const Module*> without_ptx;
  for (const Module& unit : units) {
    auto part = code_of(unit, machine);
    if (!part) return part;
    if (part->kind != Kind::ptx || mentions(part->units[0], kDeviceRuntimeMark)) {
      without_ptx.push_back(&unit);
      continue;
    }
    std::ranges::move(part->units, std::back_inserter(code.units));
    all.entries.insert(all.entries.end(), unit.entries.begin(), unit.entries.end());
  }
  const std::set<std::string_view> wanted = extern_words(code.units);
  for (const Module* unit : without_ptx) {
    if (!is_needed(*unit, wanted)) continue;
    all.entries.insert(all.entries.end(), unit->entries.begin(), unit->entries.end());
    code.kind = code.kind != Kind::none && (linked || pick(*unit, machine)) ? Kind::machine_only : Kind::none;
    if (linked) break;
  }
  if (code.kind == Kind::ptx && code.units.empty()) return code_of(whole, machine);
  if (code.kind != Kind::ptx) code.units.clear();
  code.carried = all.carried();
  return code;
}

Result<Module> module_at(const void* address) {
  const std::string_view bytes = readable_from(address);
  if (bytes.empty()) return failure("its address is not readable memory");
  return parse_module(bytes);
}

Result<std::vector<Module>> units_of(const Wrapper& wrapper) {
  std::vector<Module> units;
  const std::string_view list = readable_from(wrapper.units);
  for (uint64_t at = 0; const void* address = read<const void*>(list, at).value_or(nullptr); at += sizeof(void*)) {
    auto unit = module_at(address);
    if (!unit) return failure("one of its linked units cannot be read: " + unit.error());
    units.push_back(std::move(*unit));
  }
  return units;
}

std::optional<Wrapper> as_wrapper(std::string_view bytes) {
  const auto wrapper = read<Wrapper>(bytes);
  return wrapper && wrapper->magic == Wrapper::kMagic ? wrapper : std::nullopt;
}

Machine machine_for(const target::Gpu& gpu) { return {.gpu = gpu, .force_jit = jit_is_forced()}; }

}  // namespace

Result<DeviceCode> device_code_in_memory(const void* image, const target::Gpu& gpu) {
  const std::string_view bytes = readable_from(image);
  if (bytes.empty()) return failure("its address is not readable memory");
  const std::optional<Wrapper> wrapper = as_wrapper(bytes);
  if (!wrapper) return device_code(bytes, gpu);
  const auto whole = module_at(wrapper->fatbin);
  if (!whole) return failure(whole.error());
  if (wrapper->version != Wrapper::kLinked) return code_of(*whole, machine_for(gpu));
  return units_of(*wrapper).and_then([&](const auto& units) { return linked_code(*whole, units, machine_for(gpu)); });
}

Result<DeviceCode> device_code(std::string_view image, const target::Gpu& gpu) {
  return parse_module(image).and_then([&](const Module& module) { return code_of(module, machine_for(gpu)); });
}

bool is_wrapper(const void* image) { return as_wrapper(readable_from(image)).has_value(); }

}  // namespace cuwhy::image
