#include <nlohmann/json.hpp>

#include "facts/facts.h"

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

using Json = nlohmann::json;

#define FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE
FIELDS(Frame, binary, address)
FIELDS(Call, api, stack)
FIELDS(SourceLine, file, line, column)
FIELDS(Array, memory, address, size, pitch, row_bytes, name, allocation, free)
FIELDS(Launch, kernel, definition, grid, block, shared_bytes, arguments, call)
FIELDS(Parameter, index, offset, in_struct)
FIELDS(Threads, count, first_block, first_thread, lowest, highest)
FIELDS(AccessFault, kind, launch, launch_serial, lines, function, direction, width, parameter, loaded_pointer, array,
       victim, host_region, lowest_address, highest_address, accesses, later_accesses, threads, ended)
FIELDS(CallFault, kind, message, help, call, notes, array, launch, parameter, consequence, users_only)
FIELDS(Leak, first, count, bytes)
FIELDS(UncheckedKernel, kernel, reason, partly)
FIELDS(Obstacle, message, remedy, line, stack)
void to_json(Json& /*out*/, const Withdrawn& /*value*/) {}
void from_json(const Json& /*in*/, Withdrawn& /*value*/) {}

namespace {

template <class... Alternative>
void read_alternative(const Json& in, size_t wanted, std::variant<Alternative...>& out) {
  size_t index = 0;
  ((index++ == wanted ? void(out = in.get<Alternative>()) : void()), ...);
}

}  // namespace

std::string encode(const Fact& fact) {
  const Json line = {fact.id, fact.what.index(), std::visit([](const auto& what) { return Json(what); }, fact.what)};
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::optional<Fact> decode(std::string_view line) {
  try {
    const Json in = Json::parse(line);
    Fact fact = {.id = in.at(0)};
    read_alternative(in.at(2), in.at(1), fact.what);
    return fact;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace cuwhy::facts
