// Fits a mnemonic's words to the rows of its opcode. If no row takes them, the nearest rows say what is wrong.
#include "ptx/validate/mnemonics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ptx/diagnostic.h"
#include "ptx/spelling.h"
#include "ptx/validate/notation.h"

namespace cuwhy::ptx {
namespace {

constexpr size_t kMostModifiers = 32;

struct Fit {
  const Syntax* syntax = nullptr;
  std::vector<std::string_view> placed;  // for each slot, the word written there
  std::vector<std::string_view> extra;   // written, but with no place
  std::vector<std::string_view> missing_head;
  std::string_view misplaced_head;
  std::vector<const Slot*> missing;
  const Rule* broken = nullptr;

  // A wrong word in place of a right one counts as little more than one mistake; a wrong type counts as more.
  size_t cost() const {
    const size_t lacking = missing.size() + missing_head.size();
    const size_t types = std::ranges::count_if(extra, [](auto word) { return type_named(word) != Type::none; });
    return 4 * std::max(extra.size(), lacking) + 2 * std::min(extra.size(), lacking) + 3 * types + (broken ? 3 : 0) +
           !misplaced_head.empty();
  }
};

const Word* find_word(const Slot& slot, std::string_view written) {
  const auto found =
      std::ranges::find_if(slot.words, [&](const Word& w) { return matches(w.text, written.substr(1)); });
  return found == slot.words.end() ? nullptr : &*found;
}

bool is_listed(std::string_view word, std::string_view set) { return !find_listed(set_named(set), {&word, 1}).empty(); }

bool has_slot_for(const Syntax& row, std::string_view written) {
  return std::ranges::any_of(row.slots, [&](const Slot& slot) { return find_word(slot, written); });
}

bool applies(const Rule& rule, const Form& form) {
  return !find_listed(rule.when, form.modifiers).empty() &&
         (rule.with.empty() ||
          find_listed(rule.with.substr(rule.with[0] == '^'), form.modifiers).empty() == (rule.with[0] == '^'));
}

// Gives the words that are left once the head's are taken out.
std::vector<std::string_view> take_head(Fit& fit, std::string_view head, const Form& form) {
  std::vector<std::string_view> words = form.modifiers;
  for (std::string_view rest = head.substr(!head.empty()); !rest.empty();) {
    const std::string_view word = cut(rest, '.');
    const auto found = std::ranges::find_if(words, [&](std::string_view w) { return w.substr(1) == word; });
    if (found == words.end()) {
      fit.missing_head.push_back(word);
      continue;
    }
    if (found != words.begin()) fit.misplaced_head = head;
    words.erase(found);
  }
  return words;
}

void place(Fit& fit, const Form& form, std::string_view word, std::array<size_t, 4>& first_open) {
  const std::vector<Slot>& slots = fit.syntax->slots;
  for (size_t i = 0; i < slots.size(); ++i) {
    size_t& first = first_open[static_cast<size_t>(slots[i].order)];
    if (i < first || !fit.placed[i].empty() || !find_word(slots[i], word)) continue;
    fit.placed[i] = word;
    if (slots[i].order != Slot::Order::free) first = i + 1;
    return;
  }
  const bool is_repeat =
      std::ranges::find(form.modifiers, word)->begin() != word.begin() && is_listed(word, "repeatable");
  if (!is_repeat) fit.extra.push_back(word);
}

Fit fit_to(const Syntax& syntax, std::string_view head, const Form& form) {
  Fit fit = {.syntax = &syntax, .placed = std::vector<std::string_view>(syntax.slots.size())};
  std::array<size_t, 4> first_open = {};
  for (const std::string_view word : take_head(fit, head, form)) place(fit, form, word, first_open);
  for (size_t i = 0; i < syntax.slots.size(); ++i) {
    if (fit.placed[i].empty() && !syntax.slots[i].is_optional) fit.missing.push_back(&syntax.slots[i]);
  }
  if (fit.cost() != 0) return fit;
  const auto broken = std::ranges::find_if(syntax.rules, [&](const Rule& rule) {
    return rule.relation != '=' && applies(rule, form) &&
           find_listed(rule.then, form.modifiers).empty() == (rule.relation == '>');
  });
  if (broken != syntax.rules.end()) fit.broken = &*broken;
  return fit;
}

std::optional<Unmet> first_unmet_gate(const Fit& fit, const Form& form, const Dialect& dialect) {
  if (auto unmet = check_gate(fit.syntax->gate, form.mnemonic, dialect)) return unmet;
  for (size_t i = 0; i < fit.placed.size(); ++i) {
    if (fit.placed[i].empty()) continue;
    const std::string_view gate = find_word(fit.syntax->slots[i], fit.placed[i])->gate;
    if (gate.empty()) continue;
    const std::string feature = std::string(name_of(form.opcode)) + std::string(fit.placed[i]);
    if (auto unmet = check_gate(gate, feature, dialect)) return unmet;
  }
  for (const Rule& rule : fit.syntax->rules) {
    if (rule.relation != '=' || !applies(rule, form)) continue;
    std::optional<Unmet> unmet = check_gate(rule.then, form.mnemonic, dialect);
    if (unmet && rule.with.starts_with('^')) unmet->help = fmt::format("add `.{}`", rule.with.substr(1));
    if (unmet) return unmet;
  }
  return std::nullopt;
}

void add_word(std::vector<std::string>& words, std::string_view word) {
  std::string dotted = "." + std::string(word);
  if (std::ranges::find(words, dotted) == words.end()) words.push_back(std::move(dotted));
}

// What the rows that are equally near lack.
std::vector<std::string> lacking_words(std::span<const Fit> nearest) {
  std::vector<std::string> words;
  for (const Fit& fit : nearest) {
    if (!std::ranges::equal(fit.extra, nearest.front().extra)) continue;
    if (!fit.missing_head.empty()) {
      add_word(words, fit.missing_head.front());
    } else if (!fit.missing.empty()) {
      for (const Word& word : fit.missing.front()->words) add_word(words, word.text);
    }
  }
  return words;
}

Verdict mistake(std::string_view culprit, std::string message, std::string help = {}) {
  const bool is_type = culprit.starts_with('.') && type_named(culprit) != Type::none;
  return {.mistake = Unmet{is_type ? "invalid-type" : "invalid-modifier", std::move(message), std::move(help)},
          .culprit = culprit};
}

Verdict explain_rule(const Rule& rule, const Form& form) {
  const std::string_view word = find_listed(rule.when, form.modifiers);
  const std::string subject = quoted(std::string(word) + std::string(find_listed(rule.with, form.modifiers)));
  if (rule.relation == '!') {
    return mistake(word, fmt::format("{} cannot be used with {} in {}", subject,
                                     quoted(find_listed(rule.then, form.modifiers)), quoted(name_of(form.opcode))));
  }
  std::vector<std::string> needed;
  for (std::string_view list = rule.then; !list.empty();) {
    std::string_view item = cut(list, '|');
    add_word(needed, cut(item, '@'));
  }
  return mistake(word, fmt::format("{} needs {} in {}", subject, one_of(needed), quoted(name_of(form.opcode))));
}

std::string without(const Form& form, std::string_view word) {
  return std::string(form.mnemonic).erase(word.begin() - form.mnemonic.begin(), word.size());
}

Verdict explain_extra(std::span<const Fit> nearest, std::span<const Syntax> rows, const Form& form) {
  const Fit& fit = nearest.front();
  const std::string_view word = fit.extra.front();
  const std::string opcode = quoted(name_of(form.opcode));
  if (const std::vector<std::string> wanted = lacking_words(nearest); !wanted.empty()) {
    NearestWord meant(word);
    for (const std::string& candidate : wanted) meant.offer(candidate);
    return mistake(word, fmt::format("{} expects {} here, but found {}", opcode, one_of(wanted), quoted(word)),
                   meant.help());
  }
  for (size_t i = 0; i < fit.placed.size(); ++i) {
    if (!find_word(fit.syntax->slots[i], word) || fit.placed[i].empty()) continue;
    return mistake(word,
                   fmt::format("{} already has {}, so it cannot take {}", opcode, quoted(fit.placed[i]), quoted(word)),
                   "remove one of them");
  }
  NearestWord meant(word);
  for (const Slot& slot : fit.syntax->slots) {
    for (const Word& candidate : slot.words) meant.offer("." + std::string(candidate.text));
  }
  const bool is_known = std::ranges::any_of(rows, [&](const Syntax& row) { return has_slot_for(row, word); });
  return mistake(word,
                 fmt::format("{} does not take {}", is_known ? quoted(without(form, word)) : opcode, quoted(word)),
                 is_known || meant.word().empty() ? "remove it" : meant.help());
}

Verdict explain(std::span<const Fit> nearest, std::span<const Syntax> rows, const Form& form) {
  const Fit& fit = nearest.front();
  if (fit.broken) return explain_rule(*fit.broken, form);
  if (!fit.extra.empty()) return explain_extra(nearest, rows, form);
  const std::vector<std::string> wanted = lacking_words(nearest);
  const std::string_view opcode = name_of(form.opcode);
  if (wanted.empty()) {
    return mistake(form.mnemonic,
                   fmt::format("{} must start with `{}{}`", quoted(form.mnemonic), opcode, fit.misplaced_head));
  }
  const bool is_simple = fit.missing.size() + fit.missing_head.size() == 1 && type_named(wanted[0]) == Type::none &&
                         form.modifiers.size() == form.types.size();
  return mistake(
      form.mnemonic, fmt::format("{} needs {}", quoted(form.mnemonic), one_of(wanted)),
      is_simple ? fmt::format("for instance `{}{}{}`", opcode, wanted[0], form.mnemonic.substr(opcode.size())) : "");
}

// ptxas passes over some words that have no meaning where they stand.
bool is_ignored(std::string_view word, const Syntax& row, const Form& form) {
  const Type type = type_named(word);
  if (form.opcode == Opcode::mma && type != Type::none && !is_fundamental(type)) return true;
  if (has_slot_for(row, word)) return false;
  if (form.opcode == Opcode::wmma && type != Type::none && !is_fundamental(type)) return true;
  if (form.opcode == Opcode::tensormap && form.has(".replace") && is_listed(word, "tensor_field")) return false;
  if (type != Type::pred) return is_listed(word, "unpoliced") || is_listed(word, "tensor_field");
  return is_listed("." + std::string(name_of(form.opcode)), "lax_of_pred");
}

// What is left of a form without them, if that is less.
std::optional<Form> without_ignored(const Form& form, const Fit& fit) {
  Form rest = form;
  for (const std::string_view word : fit.extra) {
    if (is_ignored(word, *fit.syntax, form))
      std::erase_if(rest.modifiers, [&](std::string_view w) { return w.begin() == word.begin(); });
  }
  if (rest.modifiers.size() == form.modifiers.size() || !fit.missing.empty()) return std::nullopt;
  rest.types.clear();
  for (const std::string_view word : rest.modifiers) {
    if (const Type type = type_named(word); type != Type::none) rest.types.push_back(type);
  }
  return rest;
}

Verdict unknown_instruction(const Form& form) {
  const std::string_view word = form.mnemonic.substr(0, form.mnemonic.find('.'));
  NearestWord meant(word);
#define OPCODE(id, text, effect, writes) meant.offer(text);
#include "ptx/instructions.def"
  return {.mistake = Unmet{"unknown-instruction", "there is no instruction " + quoted(word), meant.help()},
          .culprit = word};
}

}  // namespace

Verdict judge(const Form& form, SyntaxTable& table, const Dialect& dialect) {
  if (form.opcode == Opcode::unknown) return unknown_instruction(form);
  if (form.modifiers.size() > kMostModifiers) return mistake(form.mnemonic, "no instruction has this many modifiers");
  const std::span<const Syntax> rows = table.rows_of(form.opcode);
  std::vector<Fit> nearest;
  for (const Syntax& row : rows) {
    for (const std::string_view head : row.heads) {
      Fit fit = fit_to(row, head, form);
      if (!nearest.empty() && fit.cost() < nearest.front().cost()) nearest.clear();
      if (nearest.empty() || fit.cost() == nearest.front().cost()) nearest.push_back(std::move(fit));
    }
  }
  if (nearest.front().cost() != 0) {
    const std::optional<Form> rest = without_ignored(form, nearest.front());
    return rest ? judge(*rest, table, dialect) : explain(nearest, rows, form);
  }
  Verdict verdict;
  for (const Fit& fit : nearest) {
    const std::optional<Unmet> unmet = first_unmet_gate(fit, form, dialect);
    for (Signature& signature : signatures_of(fit.syntax->operands, form, dialect)) {
      if (unmet) signature.unmet = unmet;
      verdict.signatures.push_back(std::move(signature));
    }
  }
  return verdict;
}

}  // namespace cuwhy::ptx
