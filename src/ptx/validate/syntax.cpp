#include "ptx/validate/syntax.h"

#include <algorithm>
#include <array>

#include "ptx/types.h"
#include "ptx/validate/notation.h"

namespace cuwhy::ptx {
namespace {

struct SetRow {
  std::string_view name, text;
};
struct SyntaxRow {
  std::string_view heads, modifiers, operands, gate;
};

constexpr auto kSets = std::to_array<SetRow>({
#define SET(name, text) {name, text},
#include "ptx/table/lax.def"
// This one comes last, since it undefines SET.
#include "ptx/instructions.def"
});

constexpr SyntaxRow kRows[] = {
#define SYNTAX(heads, modifiers, operands, gate) {heads, modifiers, operands, gate},
#include "ptx/instructions.def"
};

void expand(std::string_view text, std::string& out) {
  while (!text.empty()) {
    out += cut(text, '$');
    const auto* end = std::ranges::find_if(text, [](char c) { return c != '_' && !std::isalnum(c); });
    const std::string_view name(text.begin(), end);
    if (!name.empty()) expand(set_named(name), out);
    text.remove_prefix(name.size());
  }
}

Slot::Order order_of(std::string_view word) {
  const std::string dotted = "." + std::string(word);
  if (type_named(dotted) != Type::none) return Slot::Order::type;
  if (space_named(dotted) != Space::generic) return Slot::Order::space;
  return word == "row" || word == "col" ? Slot::Order::layout : Slot::Order::free;
}

Slot read_slot(std::string_view text) {
  Slot slot = {.is_optional = text.starts_with('[')};
  if (slot.is_optional) text = text.substr(1, text.size() - 2);
  slot.words.reserve(1 + std::ranges::count(text, '|'));
  while (!text.empty()) {
    std::string_view gate = cut(text, '|');
    const std::string_view word = cut(gate, '@');
    slot.words.push_back({word, gate});
  }
  slot.order = order_of(slot.words.front().text);
  return slot;
}

void read_modifiers(std::string_view text, Syntax& syntax) {
  while (!text.empty()) {
    const std::string_view item = cut(text, ' ');
    const auto* relation = std::ranges::find_if(item, [](char c) { return c == '!' || c == '>' || c == '='; });
    if (relation == item.end()) {
      syntax.slots.push_back(read_slot(item));
      continue;
    }
    std::string_view with(item.begin(), relation);
    const std::string_view when = cut(with, '&');
    syntax.rules.push_back({*relation, when, with, {relation + 1, item.end()}});
  }
}

}  // namespace

std::string_view set_named(std::string_view name) { return std::ranges::find(kSets, name, &SetRow::name)->text; }

std::string_view SyntaxTable::expanded(std::string_view text) {
  if (text.find('$') == std::string_view::npos) return text;
  expand(text, texts_.emplace_back());
  return texts_.back();
}

std::span<const Syntax> SyntaxTable::rows_of(Opcode opcode) {
  const auto [known, is_new] = rows_.try_emplace(opcode);
  if (!is_new) return known->second;
  const std::string_view word = name_of(opcode);
  for (const SyntaxRow& row : kRows) {
    if (row.heads.find(word) == std::string_view::npos) continue;
    Syntax syntax;
    for (std::string_view heads = row.heads; !heads.empty();) {
      const std::string_view head = cut(heads, ' ');
      if (head.substr(0, head.find('.')) == word) syntax.heads.push_back(head.substr(word.size()));
    }
    if (syntax.heads.empty()) continue;
    read_modifiers(expanded(row.modifiers), syntax);
    syntax.operands = expanded(row.operands);
    syntax.gate = expanded(row.gate);
    known->second.push_back(std::move(syntax));
  }
  return known->second;
}

bool is_modifier(std::string_view word) {
  const auto is_in = [word = word.substr(1)](std::string_view text) {
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find_first_of(" |[]@.", start), text.size());
      if (text.substr(start, end - start) == word) return true;
    }
    return false;
  };
  return std::ranges::any_of(kSets, is_in, &SetRow::text) || std::ranges::any_of(kRows, is_in, &SyntaxRow::modifiers);
}

bool matches(std::string_view word, std::string_view written) {
  if (word == written) return true;
  constexpr std::string_view kWide = "m64n";
  if (!word.starts_with(kWide) || !written.starts_with(kWide)) return false;
  const int64_t n = number_in(written.substr(kWide.size()));
  const int64_t step = word[kWide.size()] == '%' && n > 32 ? 16 : 8;
  return n > 0 && n <= 256 && n % step == 0 &&
         written.substr(kWide.size()) == std::to_string(n) + std::string(word.substr(kWide.size() + 1));
}

std::string_view find_listed(std::string_view list, std::span<const std::string_view> modifiers) {
  while (!list.empty()) {
    std::string_view item = cut(list, '|');
    const std::string_view word = cut(item, '@');
    for (const std::string_view modifier : modifiers) {
      if (modifier.substr(1) == word) return modifier;
    }
  }
  return {};
}

}  // namespace cuwhy::ptx
