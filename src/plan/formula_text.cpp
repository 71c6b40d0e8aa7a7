#include "facts/json.h"
#include "plan/formulas.h"

namespace cuwhy::plan {

// There are many nodes, so their fields go unnamed.
void to_json(nlohmann::json& out, const Formulas::Node& node) {
  out = std::tuple(node.op, node.bits, node.is_signed, node.a, node.b, node.value);
}
void from_json(const nlohmann::json& in, Formulas::Node& node) { node = {in[0], in[1], in[2], in[3], in[4], in[5]}; }
CUWHY_FIELDS(Formulas::Argument, parameter, offset, size)
CUWHY_FIELDS(Formulas::Base, kind, parameter, offset, variable)
CUWHY_FIELDS(Formulas::Loop, parent, entered, repeats)
CUWHY_FIELDS(Formulas::Access, statement, space, direction, width, is_atomic, line, base, loop, address, runs)

namespace {

// A type of its own, since the cache of twins stores Formulas as this file's text.
struct Stored : Formulas {};
CUWHY_FIELDS(Stored, accesses, omits_accesses, is_empty, bases, arguments, lines, loops, nodes)

}  // namespace

std::string to_text(const Formulas& formulas) {
  return nlohmann::json(Stored{formulas}).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Formulas formulas_from_text(std::string_view text) { return nlohmann::json::parse(text).get<Stored>(); }

}  // namespace cuwhy::plan
