#include "causes/indexed_launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <utility>

#include "support/text.h"

namespace cuwhy::causes {
namespace {

using plan::Formulas;
using plan::Linear;

constexpr uint32_t lines_searched = 40;
constexpr size_t longest_line = 400;

// A thread's and its block's index count as one coordinate where they make up the usual index over the grid.
std::vector<Dimension> coordinates_in(const Linear& offset, const facts::Launch& launch) {
  std::vector<Dimension> found;
  for (int axis = 0; axis < 3; axis++) {
    const Linear thread = Linear::of(plan::thread_variable(axis)), block = Linear::of(plan::block_variable(axis));
    const int64_t by_thread = offset.coefficient(plan::thread_variable(axis)),
                  by_block = offset.coefficient(plan::block_variable(axis)), size = launch.block[axis];
    if (by_thread != 0 && plan::Wide{by_thread} * size == by_block) {
      found.push_back({thread.plus(block, size), by_thread, 0, size * launch.grid[axis], size});
      continue;
    }
    if (by_thread != 0) found.push_back({thread, by_thread, 0, size, size});
    if (by_block != 0) found.push_back({block, by_block, 0, launch.grid[axis]});
  }
  return found;
}

}  // namespace

IndexedLaunch::IndexedLaunch(Places& places, const facts::Launch& launch, const facts::Indexing& fact)
    : places(places),
      launch(launch),
      fact(fact),
      formulas(plan::formulas_from_text(fact.formulas)),
      inputs{launch.grid, launch.block, fact.values},
      footprint(footprint_of(formulas, inputs)) {}

int32_t IndexedLaunch::base_of(const std::optional<facts::Parameter>& parameter, const facts::Array& array) const {
  const auto found = std::ranges::find_if(formulas.bases, [&](const Formulas::Base& base) {
    if (base.kind != Formulas::Base::Kind::argument) return !parameter && base.variable == array.name;
    return parameter && base.parameter == parameter->index && base.offset == parameter->offset;
  });
  return found == formulas.bases.end() ? -1 : found - formulas.bases.begin();
}

plan::Range IndexedLaunch::bytes_of(int32_t base, const facts::Array& array) const {
  return plan::bytes_of(array, fact.pointers[base] != 0 ? fact.pointers[base] : array.address);
}

std::string IndexedLaunch::guard_phrase(const plan::Guard& guard) const {
  const facts::SourceLine& line = formulas.lines[guard.line];
  return line.line != 0 ? "the guard at " + to_text(places.of_line(line)) : "the kernel's guard";
}

std::string IndexedLaunch::name_of(const Linear& coordinate) const {
  const plan::Variable variable = coordinate.terms[0].variable;
  const char axis = "xyz"[variable % 3];
  if (coordinate.terms.size() == 1)
    return fmt::format("{}Idx.{}", variable < plan::block_variable(0) ? "thread" : "block", axis);
  const std::string thread = fmt::format(R"((?:cuda\.)?threadIdx\.{})", axis),
                    start = fmt::format(R"((?:(?:cuda\.)?block(?:Idx|Dim)\.{} *\*? *){{2}})", axis);
  const std::regex assignment(fmt::format(R"((\w+) *= *(?:{0} *\+ *{1}|{1} *\+ *{0}{2}) *(?:[;,]|$))", thread, start,
                                          axis == 'x' ? R"(|cuda\.grid\(1\))" : ""));
  report::Place place = places.of_line(launch.definition);
  for (uint32_t read = 0; read < lines_searched && place.line != 0; read++, place.line++) {
    const std::string line = places.source_line(place).substr(0, longest_line);
    if (read > 0 && (line.starts_with('}') || line.find("__global__") != std::string::npos)) break;
    if (std::smatch match; std::regex_search(line, match, assignment)) return match[1];
  }
  return {axis};
}

std::string IndexedLaunch::name_of(int64_t value, const std::optional<Formulas::Argument>& preferred) const {
  const auto holds = [&](uint64_t argument) { return std::cmp_equal(argument, value); };
  if (preferred && preferred->offset == 0 && holds(launch.arguments[preferred->parameter]))
    return places.parameter_name(launch, preferred->parameter);
  std::vector<std::string> names;
  for (uint32_t index = 0; index < launch.arguments.size(); index++) {
    if (!holds(launch.arguments[index])) continue;
    std::string name = places.parameter_name(launch, index);
    // Numba passes an array's shape, and much else of it.
    if (name.find(".shape[") != std::string::npos) return name;
    if (name.find('.') == std::string::npos) names.push_back(std::move(name));
  }
  // Among several, any could be the wrong one.
  return names.size() == 1 ? names[0] : "";
}

std::string IndexedLaunch::number_phrase(int64_t value, const std::optional<Formulas::Argument>& preferred) const {
  const std::string name = name_of(value, preferred);
  return name.empty() ? grouped(value) : fmt::format("`{}` ({})", name, grouped(value));
}

const facts::Indexing* find_indexing(const std::vector<facts::Fact>& facts, uint64_t id) {
  const auto found = std::ranges::find(facts, id, &facts::Fact::id);
  return found == facts.end() ? nullptr : std::get_if<facts::Indexing>(&found->what);
}

std::vector<Dimension> ArrayUse::dimensions(std::span<const plan::Guard> guards) const {
  std::vector<Dimension> found = coordinates_in(*access().offset, launch.launch);
  for (Dimension& dimension : found)
    for (const plan::Guard& guard : guards)
      if (dimension.is_bounded_by(guard) && (!dimension.guard || guard.room.constant + 1 < dimension.limit()))
        dimension.guard = guard;
  std::erase_if(found, [](const Dimension& dimension) { return dimension.launched == 1 && !dimension.guard; });
  std::ranges::sort(found, {}, &Dimension::stride);
  const auto pitch = static_cast<int64_t>(array.pitch), row = static_cast<int64_t>(array.row_bytes);
  for (auto dimension = found.begin(); dimension != found.end(); ++dimension) {
    const int64_t next = dimension + 1 != found.end() ? dimension[1].stride : bytes.high + 1 + pitch - row;
    const int64_t room = next == pitch && dimension->stride < pitch ? row : next;
    if (dimension->stride <= 0 || room <= 0 || room % dimension->stride != 0) return {};
    dimension->extent = room / dimension->stride;
  }
  return found;
}

plan::Answer ArrayUse::can_overrun(const std::vector<Linear>& rooms, std::span<const plan::Range> variables) const {
  const Linear& offset = *access().offset;
  const plan::Answer after = can_fall_in(offset, {bytes.high + 2 - listed().width, plan::unbounded}, rooms, variables);
  return after != plan::Answer::no ? after : can_fall_in(offset, {-plan::unbounded, bytes.low - 1}, rooms, variables);
}

void Verdict::put_into(report::Finding& finding) && {
  if (kind) finding.cause = {kind, std::move(message)};
  finding.help = std::move(help);
}

}  // namespace cuwhy::causes
