// The DWARF line tables that ptxas writes. libdw cannot be loaded into a program, and lacks NVIDIA's opcode for
// inlining.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "image/elf.h"

namespace cuwhy::image {

struct LineTable {
  // Holds from its address up to that of the next row.
  struct Row {
    uint64_t address = 0;
    uint32_t file = 0;    // counts from 1 in `files`; 0 for none
    uint32_t line = 0;    // 0 in the row that ends a function
    uint32_t caller = 0;  // for inlined code, the row of the call, counting from 1
  };
  std::vector<std::string> files;
  std::map<uint32_t, std::vector<Row>> functions;  // by the index of the function's symbol
};

// As much of the section as can be read.
LineTable read_line_table(const Elf& cubin, std::string_view section);

}  // namespace cuwhy::image
