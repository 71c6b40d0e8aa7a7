#include "image/jit_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "image/memory.h"

namespace cuwhy::image {
namespace {

struct Log {
  CUjit_option buffer, size;
  std::string_view name;
};
constexpr Log error_log = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, "CU_JIT_ERROR_LOG_BUFFER"};
constexpr Log info_log = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "CU_JIT_INFO_LOG_BUFFER"};

// Later drivers have more options than our header, but not this many more.
constexpr unsigned beyond_any_option = CU_JIT_NUM_OPTIONS + 32;

void** value_of(const JitOptions& options, CUjit_option name) {
  const CUjit_option* const found = std::find(options.names, options.names + options.count, name);
  return found == options.names + options.count ? nullptr : options.values + (found - options.names);
}

std::optional<JitOptions::Fault> fault_of(const JitOptions& options, const Log& log) {
  void** const buffer = value_of(options, log.buffer);
  void** const size = value_of(options, log.size);
  const uintptr_t bytes = size ? reinterpret_cast<uintptr_t>(*size) : 0;
  if (buffer && *buffer && !size)
    return {{fmt::format("{} is given without its size", log.name), fmt::format("add {}_SIZE_BYTES", log.name)}};
  const bool lacks_buffer = buffer && !*buffer;
  if (bytes > UINT32_MAX && !readable_from(*size).empty())
    return {{fmt::format("{}_SIZE_BYTES is given as a pointer", log.name), "pass the number itself: (void *)size",
             lacks_buffer}};
  const auto room = static_cast<unsigned>(bytes);
  if (room != 0 && (!buffer || readable_from(*buffer).size() < room))
    return {{fmt::format("{} does not point to the {} bytes that its size promises", log.name, room),
             "pass the buffer's address, and keep each value at the index of its option", lacks_buffer}};
  return std::nullopt;
}

void write(const JitOptions& options, const Log& log, std::string_view text) {
  void** const size = value_of(options, log.size);
  const unsigned room = size ? reinterpret_cast<uintptr_t>(*size) : 0;
  if (room == 0) return;
  auto* const buffer = static_cast<char*>(*value_of(options, log.buffer));
  const size_t length = text.copy(buffer, room - 1);
  buffer[length] = '\0';
  *size = reinterpret_cast<void*>(length);
}

}  // namespace

std::optional<JitOptions::Fault> JitOptions::first_fault() const {
  if (count == 0) return std::nullopt;
  if (readable_from(names).size() / sizeof *names < count || readable_from(values).size() / sizeof *values < count)
    return {{fmt::format("the count of JIT options is {}, but their arrays are null or shorter", count),
             "pass both arrays, or a count of 0", true}};
  for (unsigned index = 0; index < count; index++)
    if (static_cast<unsigned>(names[index]) >= beyond_any_option)
      return {{fmt::format("JIT option {} is {}, which is no CUjit_option", index, static_cast<int>(names[index])),
               "check the count against the arrays' length", true}};
  const std::optional<Fault> fault = fault_of(*this, error_log);
  return fault ? fault : fault_of(*this, info_log);
}

void JitOptions::write_logs(std::string_view errors) const {
  if (first_fault()) return;
  write(*this, info_log, "");
  write(*this, error_log, errors);
}

}  // namespace cuwhy::image
