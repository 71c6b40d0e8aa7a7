#include "image/contents.h"

#include <ar.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "image/bytes.h"
#include "image/elf.h"
#include "image/fatbin.h"

namespace cuwhy::image {
namespace {

constexpr size_t kWindow = 8 << 20;

class Finder {
 public:
  explicit Finder(void (*done_with)(std::string_view)) : done_with_(done_with) {}

  Contents find(std::string_view file) && {
    if (file.starts_with(ARMAG)) {
      read_archive(file);
    } else if (Elf::starts(file)) {
      read_elf(file);
    } else if (starts_fatbin(file)) {
      read_chain(file, Role::plain);
    } else {
      add(parse_module(file), Role::plain);
    }
    return std::move(contents_);
  }

 private:
  using Role = Module::Role;

  void note_damage(std::string why) {
    if (contents_.damage.empty()) contents_.damage = std::move(why);
  }

  void add(Result<Module> module, Role role) {
    if (!module) return note_damage(module.error());
    for (const Entry& entry : module->entries) {
      if (const auto possible = check_size(entry); !possible) return note_damage(possible.error());
    }
    module->role = role;
    contents_.modules.push_back(std::move(*module));
  }

  void read_archive(std::string_view file) {
    for (uint64_t at = SARMAG; at < file.size();) {
      const auto header = read<ar_hdr>(file, at);
      uint64_t size = UINT64_MAX;
      if (header) std::from_chars(std::begin(header->ar_size), std::end(header->ar_size), size);
      const auto member = slice(file, at + sizeof(ar_hdr), size);
      if (!member) return note_damage("a member lies past the archive's end, so it is cut short or damaged");
      if (Elf::starts(*member)) read_elf(*member);
      at += sizeof(ar_hdr) + size + size % 2;
    }
  }

  void read_elf(std::string_view file) {
    const auto elf = Elf::parse(file);
    if (!elf) return note_damage(elf.error());
    if (elf->header().e_machine == EM_CUDA) return add(parse_module(file), Role::plain);
    if (elf->sections().empty()) return search(file);
    uint64_t room = file.size();
    for (const Elf::Section& section : elf->sections()) {
      if (section.bytes.size() > room) return note_damage("its sections overlap, so it is damaged");
      room -= section.bytes.size();
      if (section.name == ".nv_fatbin") {
        read_chain(section.bytes, Role::plain);
      } else if (section.name == "__nv_relfatbin") {
        read_chain(section.bytes, elf->header().e_type == ET_REL ? Role::plain : Role::linked_unit);
      } else if (section.header.sh_type == SHT_PROGBITS &&
                 (section.header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC) {
        search(section.bytes);
      }
    }
  }

  // Fat binaries back to back, with zeros between them.
  void read_chain(std::string_view bytes, Role role) {
    size_t released = 0;
    for (size_t at = bytes.find_first_not_of('\0'); at < bytes.size(); at = bytes.find_first_not_of('\0', at)) {
      auto module = parse_fatbin(bytes.substr(at));
      if (!module) return note_damage(module.error());
      at += module->size;
      add(std::move(module), role);
      if (at - released > kWindow) {
        done_with_(bytes.substr(released, at - released));
        released = at;
      }
    }
    done_with_(bytes.substr(released));
  }

  // Some libraries keep fat binaries among their other data. What only looks like one is no damage.
  void search(std::string_view bytes) {
    int false_starts = 0;
    constexpr int kMostFalseStarts = 1000;  // each may have walked a long chain
    for (size_t at = 0; at < bytes.size();) {
      const std::string_view window = bytes.substr(at, kWindow);
      const size_t end = at + kWindow - kFatbinPrefix.size();
      for (size_t found; (found = bytes.substr(0, end + kFatbinPrefix.size()).find(kFatbinPrefix, at)) < end;) {
        auto module = parse_fatbin(bytes.substr(found));
        const bool real = module && !module->entries.empty();
        at = found + (real ? module->size : 1);
        if (!module && ++false_starts == kMostFalseStarts) return note_damage("it is full of damaged fat binaries");
        if (real) add(std::move(module), Role::in_data);
      }
      at = std::max(at, end);
      done_with_(window);
    }
  }

  void (*done_with_)(std::string_view);
  Contents contents_;
};

}  // namespace

bool is_binary(std::string_view head) { return Elf::starts(head) || head.starts_with(ARMAG) || starts_fatbin(head); }

Contents find_modules(std::string_view file, void (*done_with)(std::string_view)) {
  return Finder(done_with).find(file);
}

}  // namespace cuwhy::image
