// Which declaration a name refers to, at the place that the parser has reached.
#pragma once

#include <tsl/robin_map.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/ir.h"
#include "ptx/lexer.h"

namespace cuwhy::ptx {

// Most names are a few bytes long, where this is several times as fast as std::hash.
struct NameHash {
  size_t operator()(std::string_view name) const {
    constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
    uint64_t hash = name.size(), word = 0;
    for (; name.size() >= 8; name.remove_prefix(8)) {
      std::memcpy(&word, name.data(), 8);
      hash = (hash ^ word) * kOdd;
      hash ^= hash >> 32;
    }
    for (const char c : name) word = word << 8 | static_cast<unsigned char>(c);
    hash = (hash ^ word) * kOdd;
    hash = (hash ^ hash >> 32) * kOdd;
    return hash >> 32;
  }
};

struct NameEqual {
  bool operator()(std::string_view a, std::string_view b) const {
    if (a.size() != b.size() || a.size() > 4) return a == b;
    return std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) { return x == y; });  // saves a call of memcmp
  }
};

template <class T>
using NameMap = tsl::robin_map<std::string_view, T, NameHash, NameEqual>;

// "%r12" is number 12 of the stem "%r".
struct NumberedName {
  std::string_view stem;
  std::optional<uint32_t> number;
};

inline NumberedName split_number(std::string_view name) {
  size_t length = name.size();
  while (length > 0 && is_digit(name[length - 1])) --length;
  if (length == name.size()) return {name, std::nullopt};
  uint64_t number = 0;
  for (const char digit : name.substr(length)) number = std::min<uint64_t>(number * 10 + (digit - '0'), UINT32_MAX);
  return {name.substr(0, length), static_cast<uint32_t>(number)};
}

struct Symbol {
  Operand::Kind kind = Operand::Kind::unresolved;
  uint32_t index = 0;
};

class Scopes {
 public:
  void open() { scopes_.push_back({bindings_.size(), waiting_.size()}); }
  void close();
  size_t depth() const { return scopes_.size(); }

  Symbol find(std::string_view name) const;
  Symbol find_at_module_scope(std::string_view name) const;

  // Each is false if the innermost scope already has that name.
  bool declare(std::string_view name, Symbol symbol);
  bool declare_numbered(std::string_view stem, uint32_t count, Symbol first);
  bool define_label(std::string_view name, uint32_t index);
  void declare_at_module_scope(std::string_view name, Symbol symbol) { module_[name] = symbol; }

  // A label may be used before it is defined, and a scope's own hides an outer one from the scope's start. So `use` is
  // bound again if a label of its name comes later, in a scope that is open now.
  void await_label(Operand& use);
  // Ends the waiting of a function's uses, and gives those that found nothing.
  std::vector<Operand*> take_unresolved();

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Binding {
    std::string_view name;
    Symbol symbol;
    uint32_t count;                    // of a numbered declaration; kNone for a plain one
    uint32_t hidden;                   // the binding of the same name that this one hides
    uint32_t earlier_of_stem = kNone;  // for a plain name that ends in digits
  };
  // Both kinds of binding of one name.
  struct Entry {
    uint32_t plain = kNone, numbered = kNone;
    uint32_t with_number = kNone;  // the latest plain name that is this one and digits
  };
  struct Scope {
    size_t first_binding, first_waiting;
  };
  struct Waiting {
    Operand* use;
    uint32_t earlier;      // the use of the same name before it
    uint32_t bound_depth;  // of the label that it has now; 0 for none
  };

  bool is_innermost(uint32_t binding) const { return binding != kNone && binding >= scopes_.back().first_binding; }
  uint32_t find_binding(std::string_view name, const NumberedName& parts) const;
  uint32_t depth_of(uint32_t binding) const;
  void bind(std::string_view name, Symbol symbol);

  NameMap<Symbol> module_;
  NameMap<Entry> entries_;
  std::vector<Binding> bindings_;
  std::vector<Scope> scopes_;
  std::vector<Waiting> waiting_;
  NameMap<uint32_t> last_waiting_;
};

}  // namespace cuwhy::ptx
