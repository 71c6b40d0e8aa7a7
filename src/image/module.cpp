#include "image/module.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <set>

#include "image/bytes.h"
#include "image/cubin.h"
#include "image/fatbin.h"

namespace cuwhy::image {
namespace {

// The next word of PTX, past blanks and comments.
std::string_view take_word(std::string_view& text) {
  constexpr std::string_view kBlanks = " \t\r\n,";
  const auto skip_to = [&](size_t position) { text.remove_prefix(std::min(position, text.size())); };
  for (skip_to(text.find_first_not_of(kBlanks)); text.starts_with("//") || text.starts_with("/*");
       skip_to(text.find_first_not_of(kBlanks))) {
    const std::string_view end = text[1] == '/' ? "\n" : "*/";
    skip_to(text.find(end, 2));
    skip_to(end.size());
  }
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n,/", 1));
  skip_to(word.size());
  return word;
}

uint32_t parse_version(std::string_view word) {
  uint8_t major = 0, minor = 0;
  const char* dot = std::from_chars(word.begin(), word.end(), major).ptr;
  if (dot != word.end()) std::from_chars(dot + 1, word.end(), minor);
  return major * 10 + minor;
}

// Text with a faulty head is still PTX, for any GPU: saying what is wrong with it is the parser's job.
Result<Module> parse_ptx(std::string_view text) {
  const auto mentions = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  if (!mentions(".version") && !mentions(".target") && !mentions(".entry")) {
    return failure("it is not a fat binary, a cubin or PTX text");
  }
  Entry entry = {.kind = Entry::Kind::ptx, .size = text.size(), .stored = text};
  if (take_word(text) == ".version") entry.ptx_version = parse_version(take_word(text));
  if (take_word(text) == ".target") entry.arch = target::parse_arch(take_word(text)).value_or(target::Arch{});
  return Module{{entry}, entry.size};
}

Result<Module> parse_cubin(std::string_view bytes) {
  return Cubin::parse(bytes).map([&](const Cubin& cubin) {
    return Module{{{.kind = Entry::Kind::cubin, .arch = cubin.arch(), .size = bytes.size(), .stored = bytes}},
                  bytes.size()};
  });
}

bool loads(const Entry& entry, const Machine& machine) {
  const std::optional<target::Driver>& driver = machine.driver;
  constexpr uint32_t kFirstWithZstd = 12040;
  if (driver && driver->cuda < kFirstWithZstd && entry.compression == Entry::Compression::zstd) return false;
  if (entry.kind == Entry::Kind::cubin) {
    return !machine.force_jit && target::runs_natively(entry.arch, machine.gpu, driver ? driver->cuda : 0);
  }
  return entry.kind == Entry::Kind::ptx && target::compiles_for(entry.arch, machine.gpu) &&
         (!driver || entry.ptx_version <= driver->ptx);
}

}  // namespace

std::string Module::carried() const {
  std::set<std::pair<Entry::Kind, target::Arch>> forms;
  for (const Entry& entry : entries) forms.emplace(entry.kind, entry.arch);
  std::vector<std::string> names;
  names.reserve(forms.size());
  for (const auto& [kind, arch] : forms) {
    names.push_back(kind == Entry::Kind::cubin ? target::sm_name(arch)
                    : kind == Entry::Kind::ptx ? target::compute_name(arch)
                                               : fmt::format("lto_{}", arch.sm));
  }
  return names.empty() ? "no code" : fmt::format("{}", fmt::join(names, ", "));
}

Result<Module> parse_module(std::string_view bytes) {
  if (starts_fatbin(bytes)) return parse_fatbin(bytes);
  if (Elf::starts(bytes)) return parse_cubin(bytes);
  return parse_ptx(string_at(bytes));
}

bool jit_is_forced() {
  const char* value = std::getenv("CUDA_FORCE_PTX_JIT");
  return value && value[0] == '1';
}

const Entry* pick(const Module& module, const Machine& machine) {
  const auto rank = [](const Entry& entry) { return std::pair(entry.kind == Entry::Kind::cubin, entry.arch); };
  const Entry* best = nullptr;
  for (const Entry& entry : module.entries) {
    if (loads(entry, machine) && (!best || rank(entry) > rank(*best))) best = &entry;
  }
  return best;
}

}  // namespace cuwhy::image
