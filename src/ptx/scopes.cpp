#include "ptx/scopes.h"

#include <algorithm>
#include <utility>

namespace cuwhy::ptx {

void Scopes::close() {
  for (; bindings_.size() > scopes_.back().first_binding; bindings_.pop_back()) {
    const Binding& binding = bindings_.back();
    Entry& entry = entries_[binding.name];
    (binding.count == kNone ? entry.plain : entry.numbered) = binding.hidden;
    if (entry.plain == kNone && entry.numbered == kNone && entry.with_number == kNone) entries_.erase(binding.name);
    const NumberedName parts = split_number(binding.name);
    if (binding.count == kNone && parts.number) entries_[parts.stem].with_number = binding.earlier_of_stem;
  }
  scopes_.pop_back();
}

inline uint32_t Scopes::find_binding(std::string_view name, const NumberedName& parts) const {
  const auto stem = entries_.find(parts.stem);
  if (stem == entries_.end()) return kNone;
  if (!parts.number) return stem->second.plain;
  uint32_t numbered = stem->second.numbered;
  while (numbered != kNone && bindings_[numbered].count <= *parts.number) numbered = bindings_[numbered].hidden;
  if (stem->second.with_number == kNone) return numbered;
  const auto whole = entries_.find(name);
  if (whole == entries_.end() || whole->second.plain == kNone) return numbered;
  const uint32_t plain = whole->second.plain;
  if (numbered == kNone) return plain;
  // A label may have the name of a numbered register, and does not hide it.
  return bindings_[plain].symbol.kind == Operand::Kind::label ? numbered : std::max(numbered, plain);
}

Symbol Scopes::find(std::string_view name) const {
  const NumberedName parts = split_number(name);
  const uint32_t found = find_binding(name, parts);
  if (found == kNone) return find_at_module_scope(name);
  const Binding& binding = bindings_[found];
  return {binding.symbol.kind, binding.symbol.index + (binding.count == kNone ? 0 : *parts.number)};
}

Symbol Scopes::find_at_module_scope(std::string_view name) const {
  const auto found = module_.find(name);
  return found == module_.end() ? Symbol() : found->second;
}

void Scopes::bind(std::string_view name, Symbol symbol) {
  Entry& entry = entries_[name];
  bindings_.push_back({name, symbol, kNone, entry.plain});
  entry.plain = bindings_.size() - 1;
  if (const NumberedName parts = split_number(name); parts.number) {
    bindings_.back().earlier_of_stem = std::exchange(entries_[parts.stem].with_number, bindings_.size() - 1);
  }
}

bool Scopes::declare(std::string_view name, Symbol symbol) {
  const bool is_new = !is_innermost(find_binding(name, split_number(name)));
  if (is_new) bind(name, symbol);
  return is_new;
}

bool Scopes::declare_numbered(std::string_view stem, uint32_t count, Symbol first) {
  Entry& entry = entries_[stem];
  bool is_new = !is_innermost(entry.numbered);
  if (!is_new && count <= bindings_[entry.numbered].count) return false;
  for (uint32_t i = entry.with_number; is_innermost(i); i = bindings_[i].earlier_of_stem) {
    if (bindings_[i].symbol.kind != Operand::Kind::label && split_number(bindings_[i].name).number < count)
      is_new = false;
  }
  bindings_.push_back({stem, first, std::min(count, kNone - 1), entry.numbered});
  entry.numbered = bindings_.size() - 1;
  return is_new;
}

bool Scopes::define_label(std::string_view name, uint32_t index) {
  if (const auto found = entries_.find(name); found != entries_.end() && is_innermost(found->second.plain))
    return false;
  bind(name, {Operand::Kind::label, index});
  const auto last = last_waiting_.find(name);
  if (last == last_waiting_.end()) return true;
  uint32_t& next = last.value();
  for (; next != kNone && next >= scopes_.back().first_waiting; next = waiting_[next].earlier) {
    if (waiting_[next].bound_depth >= depth()) continue;
    waiting_[next].use->kind = Operand::Kind::label;
    waiting_[next].use->index = index;
  }
  return true;
}

uint32_t Scopes::depth_of(uint32_t binding) const {
  return std::ranges::upper_bound(scopes_, binding, {}, &Scope::first_binding) - scopes_.begin();
}

void Scopes::await_label(Operand& use) {
  const bool is_bound = use.kind == Operand::Kind::label;
  const uint32_t bound_depth = is_bound ? depth_of(find_binding(use.name, split_number(use.name))) : 0;
  if (bound_depth == depth()) return;
  uint32_t& last = last_waiting_.try_emplace(use.name, kNone).first.value();
  waiting_.push_back({&use, last, bound_depth});
  last = waiting_.size() - 1;
}

std::vector<Operand*> Scopes::take_unresolved() {
  std::vector<Operand*> unresolved;
  for (const Waiting& waiting : waiting_) {
    if (waiting.use->kind == Operand::Kind::unresolved) unresolved.push_back(waiting.use);
    last_waiting_.erase(waiting.use->name);
  }
  waiting_.clear();
  return unresolved;
}

}  // namespace cuwhy::ptx
