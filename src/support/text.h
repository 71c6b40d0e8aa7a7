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

// "a", "a and b", "a, b and c".
std::string listed(const std::vector<std::string>& items);

std::vector<std::string_view> split(std::string_view text, char separator);

// A C++ symbol as its author wrote it; any other name as it is.
std::string demangled(const std::string& symbol);

// A function's or variable's name without its return type and parameters: "ns::scale<float>".
std::string short_name(const std::string& symbol);

// The types in a C++ function's symbol; none for any other name.
std::vector<std::string> parameter_types(const std::string& symbol);

// Splits at the commas that no bracket encloses, and trims the parts.
std::vector<std::string> split_list(std::string_view list);

}  // namespace cuwhy
