// The libFuzzer target; docs/ptx.md says how to build it. The unit tests run it over what it has found.
#include <cstdint>
#include <cstdlib>

#include "ptx/link.h"
#include "ptx/parser.h"
#include "ptx/printer.h"
#include "ptx/validate/check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cuwhy;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  report::Report report;
  ptx::check(text, "fuzz.ptx", {}, report);
  const Result<ptx::Module> module = ptx::parse(text);
  if (!module) return 0;
  const std::string units[] = {ptx::print(*module), std::string(text)};
  (void)ptx::link(units);
  if (report.exit_status() != 0) return 0;
  // What is valid must still be so when printed, and must print the same again.
  ptx::check(units[0], "printed.ptx", {}, report);
  if (report.exit_status() != 0 || ptx::parse(units[0]).map(ptx::print) != units[0]) std::abort();
  return 0;
}
