#include "image/memory.h"

#include <link.h>

#include <charconv>
#include <cstdint>
#include <span>

#include "support/files.h"
#include "support/text.h"

namespace cuwhy::image {
namespace {

struct Range {
  uintptr_t start = 0, end = 0;
};

// Libraries load thousands of images from their own data, and the loader knows those bounds without a system call.
int extend_over_segment(dl_phdr_info* object, size_t, void* data) {
  Range& range = *static_cast<Range*>(data);
  for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && segment.p_flags & PF_R && range.start - start < segment.p_memsz) {
      range.end = start + segment.p_memsz;
      return 1;
    }
  }
  return 0;
}

void extend_over_mappings(Range& range) {
  const std::string maps = read_file("/proc/self/maps").value_or("");
  for (const std::string_view line : split(maps, '\n')) {  // "START-END rw-p ...", in order of address
    Range mapping;
    const char* dash = std::from_chars(line.begin(), line.end(), mapping.start, 16).ptr;
    if (dash == line.end()) continue;
    const std::string_view rights = {std::from_chars(dash + 1, line.end(), mapping.end, 16).ptr, line.end()};
    if (rights.starts_with(" r") && mapping.start <= range.end && range.end < mapping.end) range.end = mapping.end;
  }
}

}  // namespace

std::string_view readable_from(const void* address) {
  Range range = {reinterpret_cast<uintptr_t>(address), reinterpret_cast<uintptr_t>(address)};
  if (dl_iterate_phdr(extend_over_segment, &range) == 0) extend_over_mappings(range);
  return {static_cast<const char*>(address), range.end - range.start};
}

}  // namespace cuwhy::image
