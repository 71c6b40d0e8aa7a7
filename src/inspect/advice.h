// From a verdict to its reason, and to a remedy that exists on that platform.
#pragma once

#include <optional>
#include <span>

#include "inspect/platform.h"
#include "inspect/verdict.h"
#include "report/report.h"

namespace cuwhy::inspect {

// A finding for each binary that cannot run, or has enough PTX to be noticed. The parts of a library share one.
std::vector<report::Finding> advise(std::span<const Binary> binaries, const Platform& platform);

// How to get machine code for this GPU into the binary, or a binary that has it.
std::string remedy(const Binary& binary, const Platform& platform);

// Set for an Arm server's build of one of NVIDIA's libraries on a Jetson.
std::optional<report::Cause> server_build(const Binary& binary, const Platform& platform);

// Whether the driver will keep what it compiles from this much PTX, and if not what to set.
std::string cache_note(uint64_t ptx_bytes, const Platform& platform);

// "cuDNN (libcudnn_ops.so.9)", or the name of the file.
std::string title(const std::string& path);

}  // namespace cuwhy::inspect
