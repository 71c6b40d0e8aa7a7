#include "ptx/validate/loading.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/validate/notation.h"

namespace cuwhy::ptx {
namespace {

constexpr size_t kMostLinesReported = 20;

bool is_odd(char c) { return static_cast<signed char>(c) <= 0; }

// The first byte that is NUL or not ASCII, eight at a time.
size_t find_odd(std::string_view text, size_t from) {
  constexpr uint64_t kOnes = 0x0101010101010101, kHighBits = kOnes << 7;
  for (uint64_t word = 0; from + 8 <= text.size(); from += 8) {
    std::memcpy(&word, text.data() + from, 8);
    if (((word - kOnes) | word) & kHighBits) break;
  }
  return std::find_if(text.begin() + from, text.end(), is_odd) - text.begin();
}

// Which byte of each pair holds an ASCII character, if the text is UTF-16.
std::optional<size_t> utf16_lane(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return 0;
  if (bytes.starts_with("\xfe\xff")) return 1;
  for (const size_t lane : {0, 1}) {
    bool fits = bytes.size() >= 16;
    for (size_t i = 0; fits && i < 16; ++i) fits = (bytes[i] == '\0') == (i % 2 != lane);
    if (fits) return lane;
  }
  return std::nullopt;
}

void narrow(std::string_view bytes, size_t lane, Decoded& decoded) {
  for (size_t i = is_odd(bytes[lane]) ? 2 : 0; i + 1 < bytes.size(); i += 2) {
    decoded.mended += bytes[i + 1 - lane] == '\0' ? bytes[i + lane] : '\x80';
  }
  decoded.text = decoded.mended;
  decoded.diagnostics.push_back(
      {"text-encoding", 0, 0, "the file is UTF-16, which the driver calls an invalid image", "save it as ASCII"});
}

bool is_binary(std::string_view text) {
  const std::string_view head = text.substr(0, 4096);
  const auto is_control = [](char c) { return c >= 0 && c < '\t'; };
  return head.find(".version") == std::string_view::npos &&
         std::ranges::count_if(head, is_control) > std::ssize(head) / 100;
}

void report_odd_bytes(Decoded& decoded) {
  const std::string_view text = decoded.text;
  size_t lines = 0;
  for (size_t at = find_odd(text, 0); at < text.size();
       at = find_odd(text, std::min(text.find('\n', at), text.size()))) {
    if (++lines > kMostLinesReported) {
      ++decoded.diagnostics.back().count;
      continue;
    }
    const auto position = static_cast<Position>(at);
    const auto length =
        static_cast<uint32_t>(std::find_if_not(text.begin() + at, text.end(), is_odd) - text.begin() - at);
    if (text[at] == '\0') {
      decoded.diagnostics.push_back(
          {"nul-in-text", position, 1, "the driver takes this NUL byte for the end of the text", "remove it"});
    } else {
      decoded.diagnostics.push_back({"non-ascii", position, length,
                                     "PTX must be ASCII throughout, even in comments, but this character is not",
                                     "replace it or remove it"});
    }
  }
}

void check_gpu(const target::Gpu& gpu, const Validation& validation, Diagnostic at_target,
               std::vector<Diagnostic>& out) {
  const target::Arch arch = validation.dialect.arch;
  if (arch.sm == 0 || target::compiles_for(arch, gpu)) return;
  at_target.kind = "target-too-new";
  at_target.message =
      fmt::format("PTX for {} cannot be compiled for {}, which is sm_{}", validation.target, gpu.name, gpu.sm);
  if (arch.sm <= gpu.sm) at_target.message += ": a target that ends in a letter is for its own GPU or family only";
  at_target.help = fmt::format("generate it for `.target sm_{}`", gpu.sm);
  out.push_back(std::move(at_target));
}

void check_driver(const target::Driver& driver, Validation& validation) {
  const uint32_t version = validation.dialect.version;
  if (version <= driver.ptx) return;
  validation.diagnostics.push_back(
      {"version-too-new", validation.version_position, 3,
       fmt::format("{} knows PTX up to {}, but this needs {}", to_text(driver), target::ptx_version(driver.ptx),
                   target::ptx_version(version)),
       fmt::format("update to {}, or generate `.version {}`", to_text(*target::first_driver_for_ptx(version)),
                   target::ptx_version(driver.ptx))});
}

}  // namespace

Result<Destination> find_destination(std::string_view gpu, std::string_view driver) {
  Destination destination;
  if (!gpu.empty()) {
    const Result<target::Gpu> found = target::find_gpu(gpu);
    if (!found) return failure(found.error());
    destination.gpu = *found;
  }
  if (driver.empty()) return destination;
  const Result<target::Driver> found = target::find_driver(driver);
  const int64_t branch = number_in(driver.substr(driver.starts_with('r')));
  const bool is_branch =
      branch >= 100 && branch < 1000 && driver.find_first_not_of("r0123456789.") == std::string_view::npos;
  destination.is_old_driver = is_branch && branch < target::known_drivers().front().branch;
  if (destination.is_old_driver || (is_branch && branch >= target::known_drivers().back().branch + 5)) {
    destination.unknown_driver = driver;
  } else if (!found) {
    return failure(found.error());
  } else {
    destination.driver = *found;
  }
  return destination;
}

void decode(std::string_view bytes, Decoded& decoded) {
  decoded.text = bytes;
  if (const std::optional<size_t> lane = utf16_lane(bytes)) {
    narrow(bytes, *lane, decoded);
  } else if (bytes.starts_with("\xef\xbb\xbf")) {
    decoded.text.remove_prefix(3);
    decoded.diagnostics.push_back({"byte-order-mark", 0, 0,
                                   "the file starts with a byte-order mark, so the driver calls it an invalid image",
                                   "save it as ASCII, or as UTF-8 without the mark"});
  }
  // Text from nvrtcGetPTX is often written out with its closing NUL.
  decoded.text = decoded.text.substr(0, decoded.text.find_last_not_of('\0') + 1);
  if (is_binary(decoded.text)) {
    decoded = {.diagnostics = {{"not-ptx", 0, 0,
                                "this is binary data, neither PTX text nor a program or library that holds any"}},
               .is_text = false};
    return;
  }
  report_odd_bytes(decoded);
}

void check_loading(std::string_view text, const Destination& destination, Validation& validation) {
  std::vector<Diagnostic>& out = validation.diagnostics;
  const Diagnostic at_target = {
      .position = validation.target.empty() ? 0 : static_cast<Position>(validation.target.begin() - text.begin()),
      .length = static_cast<uint32_t>(validation.target.size())};
  if (destination.gpu) check_gpu(*destination.gpu, validation, at_target, out);
  if (destination.driver) check_driver(*destination.driver, validation);
  if (destination.gpu && destination.driver) {
    const target::Driver* const needed = target::first_driver_for_gpu(destination.gpu->sm);
    if (needed && needed->cuda > destination.driver->cuda) {
      out.push_back({"driver-too-old", at_target.position, at_target.length,
                     fmt::format("{} does not know {}", to_text(*destination.driver), destination.gpu->name),
                     "update to " + to_text(*needed)});
    }
  }
  if (destination.unknown_driver.empty()) return;
  const target::Driver& oldest = target::known_drivers().front();
  if (destination.is_old_driver && text.starts_with("\r\n")) {
    out.push_back({"blank-first-line", 0, 0,
                   "driver 257.21 called PTX that starts with a blank line ending in CRLF an invalid image",
                   "remove the line, or end lines with LF alone", true});
  }
  if (destination.is_old_driver && validation.dialect.version >= oldest.ptx) {
    out.push_back({"version-too-new", validation.version_position, 3,
                   fmt::format("driver {} is older than PTX {}", destination.unknown_driver,
                               target::ptx_version(validation.dialect.version)),
                   "update to " + to_text(*target::first_driver_for_ptx(validation.dialect.version))});
    return;
  }
  out.push_back(
      {"unknown-driver", validation.version_position, 0,
       fmt::format("cuwhy does not know driver {}, so it cannot say that this would load", destination.unknown_driver),
       fmt::format("it knows those from {} to {}", oldest.branch, target::known_drivers().back().branch), true});
}

}  // namespace cuwhy::ptx
