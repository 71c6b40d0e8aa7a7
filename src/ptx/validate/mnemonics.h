#pragma once

#include <optional>
#include <vector>

#include "ptx/validate/signature.h"
#include "ptx/validate/syntax.h"

namespace cuwhy::ptx {

// All that the table says of one mnemonic, which is worked out once however often it is used.
struct Verdict {
  std::vector<Signature> signatures;
  std::optional<Unmet> mistake;  // if there is no signature
  std::string_view culprit;      // the part of the mnemonic to blame
};

Verdict judge(const Form& form, SyntaxTable& table, const Dialect& dialect);

}  // namespace cuwhy::ptx
