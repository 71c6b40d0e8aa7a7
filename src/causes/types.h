// The types of C++ and of NumPy, in terms in which they can be compared.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuwhy::causes {

struct Type {
  enum class Kind { unknown, integer, floating, boolean };
  Kind kind = Kind::unknown;
  uint32_t size = 0;   // of one lane
  uint32_t lanes = 1;  // 4 for float4, 2 for a complex number
  bool is_signed = true;
  uint32_t indirections = 0;

  bool is_byte() const { return kind == Kind::integer && size == 1; }
  bool is_scalar() const { return kind != Kind::unknown && lanes == 1 && indirections == 0; }
};

// Of "const float* __restrict__". Typedefs and macros are followed where `source` has just one definition.
Type type_of_cpp(std::string_view type, std::string_view source = {});

// Of "float32".
Type type_of_dtype(std::string_view dtype);

// Of one lane: "int32" and "int32_t".
std::string dtype_name(const Type& type);
std::string cpp_name(const Type& type);

// The number in a word, as Python writes it.
std::string value_text(const Type& type, uint64_t word);

}  // namespace cuwhy::causes
