// Why a driver would refuse text that is valid PTX, or that looks it in an editor.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/validate/validator.h"
#include "support/result.h"
#include "target/drivers.h"
#include "target/gpus.h"

namespace cuwhy::ptx {

// Where the text is to be loaded.
struct Destination {
  std::optional<target::Gpu> gpu;
  std::optional<target::Driver> driver;
  std::string unknown_driver;  // the version of one that is older or newer than those we know
  bool is_old_driver = false;
};

// Either name may be empty.
Result<Destination> find_destination(std::string_view gpu, std::string_view driver);

// A file's bytes as text to validate. Once a fault of encoding has been reported it is mended, so that the text's other
// mistakes are found in the same run.
struct Decoded {
  std::string_view text;  // the bytes, or `mended`
  std::string mended;
  std::vector<Diagnostic> diagnostics;
  bool is_text = true;
};
void decode(std::string_view bytes, Decoded& decoded);

// Adds to the validation's diagnostics.
void check_loading(std::string_view text, const Destination& destination, Validation& validation);

}  // namespace cuwhy::ptx
