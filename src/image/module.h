// A module is one piece of device code, in each of the forms that it was built in. The driver picks one of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"
#include "target/arch.h"
#include "target/drivers.h"

namespace cuwhy::image {

struct Entry {
  enum class Kind { cubin, ptx, other /* such as the IR for link-time optimisation */ };
  enum class Compression { none, lz4, zstd };
  Kind kind = Kind::other;
  target::Arch arch;
  uint32_t ptx_version = 0;  // 84 for `.version 8.4`
  bool has_lines = false;    // built with -lineinfo or -G
  Compression compression = Compression::none;
  uint64_t size = 0;        // once unpacked
  std::string_view stored;  // points into the image

  // False for a cubin that we can tell, without unpacking it, to hold no PTX.
  bool may_hold_source() const { return has_lines || compression == Compression::none; }
};

struct Module {
  enum class Role {
    plain,
    linked_unit,  // went into an -rdc link, whose result is another module of the file
    in_data,      // among a library's other data, where cuobjdump does not look
  };
  std::vector<Entry> entries;
  uint64_t size = 0;  // of the image
  Role role = Role::plain;

  // "sm_80, sm_90, compute_90"
  std::string carried() const;
};

// A fat binary, a cubin or PTX text at the start of `bytes`. Reads headers only.
Result<Module> parse_module(std::string_view bytes);

// All that decides which entry is loaded.
struct Machine {
  target::Gpu gpu;
  std::optional<target::Driver> driver;  // without one, any PTX version is taken
  bool force_jit = false;                // CUDA_FORCE_PTX_JIT
};

// Whether this process's environment tells the driver to ignore machine code.
bool jit_is_forced();

// The entry that the driver would load: the closest machine code, else the closest PTX. Null if there is none.
const Entry* pick(const Module& module, const Machine& machine);

}  // namespace cuwhy::image
