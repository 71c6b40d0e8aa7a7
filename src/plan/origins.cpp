#include "plan/origins.h"

#include <algorithm>

#include "plan/derivations.h"

namespace cuwhy::plan {

using ptx::Operand;
using ptx::Space;
using Kind = Origin::Kind;

Origins::Origins(const ptx::Module& module, const ptx::Function& function, const FrameLayouts& frames)
    : module_(module),
      function_(function),
      frames_(frames),
      definitions_(sole_definitions(function)),
      derivations_of_register_(definitions_.size()),
      reach_(definitions_.size()),
      may_point_(definitions_.size()),
      required_registers_(definitions_.size()) {
  Deriver(*this).run();
  propagate();
  for (uint32_t index = 0; index < derivations_.size(); index++) {
    Derivation& derivation = derivations_[index];
    derivation.a = settled(derivation.a);
    derivation.b = settled(derivation.b);
    derivations_of_register_[derivation.target].push_back(index);
  }
}

Source Origins::intern(Origin origin) {
  uint32_t index = origins_.size();
  if (!origin.is_looked_up())
    index = fixed_origins_.try_emplace({origin.kind, origin.index, origin.offset, origin.size, origin.variable}, index)
                .first->second;
  if (index == origins_.size()) {
    origins_.push_back(std::move(origin));
    required_origins_.push_back(false);
  }
  return {Source::Kind::origin, index};
}

Source Origins::source_of_symbol(const Operand& symbol) {
  const ptx::Variable* variable = variable_named(module_, function_, symbol);
  if (!variable) return {};
  if (variable->space == Space::param) return intern({Kind::unbounded});
  Origin origin = {.kind = Kind::variable,
                   .size = variable->size(),
                   .variable = variable,
                   .symbol = symbol,
                   .name = std::string(variable->name)};
  origin.symbol.value = 0;
  return intern(std::move(origin));
}

Source Origins::part_of_frame(const Operand& base, int64_t offset) {
  if (frames_.empty()) return {};
  const Operand& symbol = copied_operand(definitions_, base);
  const ptx::Variable* frame = variable_named(module_, function_, symbol);
  const auto layout = frame ? frames_.find(frame->name) : frames_.end();
  if (layout == frames_.end() || symbol.value != 0 || offset < 0) return {};
  const auto part = layout->second.find(offset);
  if (part == layout->second.end() || part->first >= frame->size()) return {};
  const uint64_t end =
      std::next(part) == layout->second.end() ? frame->size() : std::min(std::next(part)->first, frame->size());
  return intern({.kind = Kind::variable,
                 .offset = offset,
                 .size = end - offset,
                 .variable = frame,
                 .symbol = symbol,
                 .name = part->second});
}

Origins::Reach Origins::reach_of(Source source) const {
  if (source.kind == Source::Kind::carried) return reach_[source.index];
  if (!source) return {Reach::several};
  const Origin& origin = origins_[source.index];
  return {origin.is_fixed() ? source.index : Reach::several, origin.kind == Kind::computed,
          origin.kind == Kind::loaded};
}

void Origins::propagate() {
  const auto merge = [&](Reach& into, Source source) {
    const Reach from = reach_of(source), before = into;
    if (from.origin != Reach::nothing && from.origin != into.origin)
      into.origin = into.origin == Reach::nothing ? from.origin : Reach::several;
    into.doubtful |= from.doubtful;
    into.loaded |= from.loaded;
    return into != before;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const Derivation& derivation : derivations_) {
      changed |= merge(reach_[derivation.target], derivation.a);
      if (derivation.kind != Derivation::Kind::copy) changed |= merge(reach_[derivation.target], derivation.b);
    }
  }
}

Source Origins::settled(Source source) const {
  if (source.kind != Source::Kind::carried) return source;
  const uint32_t origin = reach_[source.index].origin;
  if (!may_point_[source.index] || origin == Reach::nothing) return {};
  return origin == Reach::several ? source : Source{Source::Kind::origin, origin};
}

Source Origins::source_of(const Operand& value) {
  return is_register(value) ? settled({Source::Kind::carried, value.index}) : source_of_symbol(value);
}

Source Origins::source_of(const Access& access) {
  const Source source = access.base ? source_of(*access.base) : Source{};
  if (access.space == Space::generic || access.space == Space::global) return source;
  // In the other spaces, only bounds that may come from a variable mean anything.
  const Origin* fixed = fixed_origin(source);
  const bool from_host = fixed && fixed->kind == Kind::parameter && function_.is_kernel;
  if (source && !from_host && !is_doubtful(source)) return source;
  return intern({access.space == Space::shared ? Kind::all_shared : Kind::unbounded});
}

bool Origins::is_doubtful(Source source) const { return reach_of(source).doubtful; }
bool Origins::may_be_loaded(Source source) const { return reach_of(source).loaded; }

bool Origins::is_required(Source source) const {
  return source && (source.kind == Source::Kind::origin ? required_origins_ : required_registers_)[source.index];
}

bool Origins::require(Source source) {
  const bool news = source && !is_required(source);
  for (std::vector<Source> pending = {source}; !pending.empty();) {
    const Source next = pending.back();
    pending.pop_back();
    if (!next || is_required(next)) continue;
    if (next.kind == Source::Kind::origin) {
      required_origins_[next.index] = true;
      continue;
    }
    required_registers_[next.index] = true;
    for (const uint32_t index : derivations_of_register_[next.index])
      pending.insert(pending.end(), {derivations_[index].a, derivations_[index].b});
  }
  return news;
}

std::vector<Derivation> Origins::required_derivations(StatementIndex statement) const {
  std::vector<Derivation> required;
  for (const Derivation& derivation : std::ranges::equal_range(derivations_, statement, {}, &Derivation::statement))
    if (required_registers_[derivation.target]) required.push_back(derivation);
  return required;
}

}  // namespace cuwhy::plan
