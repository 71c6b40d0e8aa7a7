// The findings of `cuwhy check`.
#include "explain/tables.h"

namespace cuwhy::explain {
namespace {

constexpr Kind kRows[] = {
    {"ptx-syntax", "the text is not PTX", "if (%p1) bra done;", "Follow PTX's grammar, here `@%p1 bra done;`."},
};

}  // namespace

std::span<const Kind> kinds_of_ptx() { return kRows; }

}  // namespace cuwhy::explain
