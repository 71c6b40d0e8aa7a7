#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cuwhy {

// 1234567 as "1,234,567".
std::string grouped(uint64_t number);

// "1 thread", "1,024 threads". The plural adds an "s" unless it is given.
std::string counted(uint64_t number, std::string_view singular, std::string_view plural = {});

std::vector<std::string_view> split(std::string_view text, char separator);

// A C++ symbol as its author wrote it; any other name as it is.
std::string demangled(const std::string& symbol);

}  // namespace cuwhy
