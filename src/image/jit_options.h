#pragma once

#include <cuda.h>

#include <optional>
#include <string>
#include <string_view>

namespace cuwhy::image {

// As a program passes them to the driver, right or wrong.
struct JitOptions {
  unsigned count = 0;
  const CUjit_option* names = nullptr;
  void** values = nullptr;

  struct Fault {
    std::string message, help;
    bool is_refused = false;  // by the driver; it lets the others pass, and writes no log or a wild one
  };
  std::optional<Fault> first_fault() const;

  // As the driver would, if they ask for the logs and have no fault.
  void write_logs(std::string_view errors) const;
};

}  // namespace cuwhy::image
