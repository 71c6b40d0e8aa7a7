#include <cstdio>
#include <string>
#include <vector>

#include "ptx/link.h"
#include "ptx/parser.h"
#include "ptx/printer.h"
#include "support/files.h"

namespace {

cuwhy::Result<std::string> reprint(std::span<char*> paths) {
  std::vector<std::string> units;
  for (const char* path : paths) {
    auto text = cuwhy::read_file(path);
    if (!text) return text;
    units.push_back(std::move(*text));
  }
  return cuwhy::ptx::link(units).and_then(
      [](const std::string& text) { return cuwhy::ptx::parse(text).map(cuwhy::ptx::print); });
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a crash fails the test
  const auto text = reprint({argv + 1, argv + argc});
  std::fputs(text ? text->c_str() : text.error().c_str(), text ? stdout : stderr);
  return text ? 0 : 1;
}
