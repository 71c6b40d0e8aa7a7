// What the driver would run, given an image: the question that both the checking layer and the CPU device ask.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"
#include "target/gpus.h"

namespace cuwhy::image {

struct DeviceCode {
  enum class Kind {
    ptx,           // `units` is what the driver would compile, or the source of the machine code that it would pick
    machine_only,  // it would run machine code whose PTX is not there
    none,          // nothing in the image runs on this GPU
  };
  Kind kind = Kind::none;
  std::vector<std::string> units;  // several for a program linked with -rdc
  std::string carried;             // all that the image holds, for messages: "sm_80, sm_90, compute_90"
};

// `image` is what a program hands to cuModuleLoadData or cuLibraryLoadData: a fat-binary wrapper, a fat binary, a cubin
// or PTX text. It fails, with the cause, on a damaged image; it never reads unmapped memory.
Result<DeviceCode> device_code_in_memory(const void* image, const target::Gpu& gpu);

// The same for the bytes of a file.
Result<DeviceCode> device_code(std::string_view image, const target::Gpu& gpu);

// Whether `image` is a fat-binary wrapper, which nvcc puts in a program's own static data.
bool is_wrapper(const void* image);

}  // namespace cuwhy::image
