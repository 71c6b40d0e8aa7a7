#include "gpu/routines.h"

#include <fmt/format.h>

#include <vector>

#include "ptx/parser.h"
#include "ptx/printer.h"

asm(".pushsection .rodata\n"
    "cuwhy_routines_text: .incbin \"" CUWHY_ROUTINES_PTX
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char cuwhy_routines_text[];

namespace cuwhy::gpu {
namespace {

struct Routine {
  std::string name, text;
  bool is_kernel;
};

// Each after those that it calls.
const std::vector<Routine>& routines() {
  static const auto* const all = [] {
    auto* printed = new std::vector<Routine>;
    const ptx::Module module = ptx::parse(cuwhy_routines_text).value();
    for (ptx::Function function : module.functions) {
      if (!function.has_body) continue;
      if (!function.is_kernel) function.linkage = ptx::Linkage::internal;
      printed->push_back({std::string(function.name), "", function.is_kernel});
      ptx::Printer{printed->back().text}.function(function);
    }
    return printed;
  }();
  return *all;
}

}  // namespace

std::string routines_for(std::string_view code, bool standard_calls) {
  std::string text;
  std::vector<std::string> names;
  for (auto routine = routines().rbegin(); routine != routines().rend(); ++routine) {
    const std::string call = routine->name + ",";
    if (code.find(call) == std::string::npos && text.find(call) == std::string::npos) continue;
    text.insert(0, routine->text);
    names.push_back(routine->name);
  }
  // Taking their addresses is what binds them to the convention.
  if (standard_calls && !names.empty())
    text += fmt::format(".visible .global .u64 cuwhy_routines[{}] = {{{}}};\n", names.size(), fmt::join(names, ", "));
  return text;
}

std::string shadow_kernels() {
  std::string text = fmt::format(".version {}.{}\n.target sm_{}\n.address_size 64\n", oldest_version / 10,
                                 oldest_version % 10, oldest_sm);
  for (const Routine& routine : routines())
    if (routine.is_kernel) text += routine.text;
  return text;
}

}  // namespace cuwhy::gpu
