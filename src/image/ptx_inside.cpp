#include "image/ptx_inside.h"

#include <algorithm>

#include "image/contents.h"
#include "image/embedded_ptx.h"
#include "image/fatbin.h"

namespace cuwhy::image {

Result<void> for_each_ptx(std::string_view file, const std::function<void(const Entry&, std::string_view)>& visit) {
  Contents contents = find_modules(file);
  std::string buffer;
  for (const Module& module : contents.modules) {
    const bool has_ptx = std::ranges::count(module.entries, Entry::Kind::ptx, &Entry::kind) > 0;
    for (const Entry& entry : module.entries) {
      Result<void> done;
      if (entry.kind == Entry::Kind::ptx) {
        done = unpack(entry, buffer).map([&](std::string_view text) { visit(entry, text); });
      } else if (entry.kind == Entry::Kind::cubin && !has_ptx && entry.may_hold_source()) {
        done = unpack(entry, buffer).and_then(Cubin::parse).map([&](const Cubin& cubin) {
          for (const std::string& text : embedded_ptx(cubin)) visit(entry, text);
        });
      }
      if (!done && contents.damage.empty()) contents.damage = done.error();
    }
  }
  if (!contents.damage.empty()) return failure(contents.damage);
  return {};
}

}  // namespace cuwhy::image
