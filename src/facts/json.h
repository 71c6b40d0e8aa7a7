// For the few files that store structs as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "facts/facts.h"

#define CUWHY_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace nlohmann {

template <class T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    if (!in.is_null()) value = in.get<T>();
  }
};

}  // namespace nlohmann

namespace cuwhy::facts {

CUWHY_FIELDS(SourceLine, file, line, column)

}  // namespace cuwhy::facts
