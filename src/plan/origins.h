// Which array each address comes from.
//
// PTX does not tell pointers from integers, so we follow values: from an origin (an argument, a variable, a word that
// was loaded) through the copies and sums that make an address of it. Where one fixed origin reaches a register, its
// bounds are known before the kernel starts. Otherwise the register carries bounds beside it, which follow its value at
// run time. A value that turns out to be no pointer has empty bounds, so doubt costs time but gives no false alarm: an
// access through such a value is judged by its address alone.
#pragma once

#include <optional>

#include "plan/access.h"
#include "plan/frames.h"

namespace cuwhy::plan {

struct Origin {
  enum class Kind : uint8_t {
    parameter,   // 8 bytes at `offset` in the function's parameter `index`
    variable,    // `variable`, or `size` bytes at `offset` in it
    all_shared,  // somewhere in the block's shared memory
    unbounded,   // memory of which we know no bounds: parameters, alloca, another block's shared memory
    loaded,      // read from memory, at `offset` from an address; its array is looked up
    computed,    // looked up too, but the value may lie outside the array that is meant
    result,      // of the call at statement `index`
  };
  Kind kind = Kind::computed;
  uint32_t index = 0;
  int64_t offset = 0;
  uint64_t size = 0;
  const ptx::Variable* variable = nullptr;
  ptx::Operand symbol;  // names `variable`
  std::string name;     // of the variable, or of this part of it

  // Whether its bounds stay the same throughout a call of the function.
  bool is_fixed() const { return kind <= Kind::unbounded; }
  bool is_looked_up() const { return kind == Kind::loaded || kind == Kind::computed; }
};

// Where to get a value's bounds.
struct Source {
  enum class Kind : uint8_t { none, origin, carried };
  Kind kind = Kind::none;
  uint32_t index = 0;  // of the origin, or of the register that carries them

  explicit operator bool() const { return kind != Kind::none; }
  auto operator<=>(const Source&) const = default;
};

// How writing a register sets its bounds.
struct Derivation {
  enum class Kind : uint8_t {
    copy,    // those of `a`
    either,  // those of `a` unless they are empty, else those of `b`
    select,  // those of `a` if `predicate` holds, else those of `b`
  };
  static constexpr StatementIndex at_entry = ~0U;

  StatementIndex statement = at_entry;
  Register target = 0;
  Kind kind = Kind::copy;
  Source a, b;
  const ptx::Operand* predicate = nullptr;
};

class Origins {
 public:
  Origins(const ptx::Module& module, const ptx::Function& function, const FrameLayouts& frames);

  const Origin& operator[](uint32_t index) const { return origins_[index]; }
  uint32_t size() const { return origins_.size(); }
  const Origin* fixed_origin(Source source) const {
    return source.kind == Source::Kind::origin && origins_[source.index].is_fixed() ? &origins_[source.index] : nullptr;
  }

  bool looks_up(const Derivation& derivation) const {
    return derivation.a.kind == Source::Kind::origin && origins_[derivation.a.index].is_looked_up();
  }

  Source source_of(const ptx::Operand& value);
  Source source_of(const Access& access);

  // Whether a failed test against these bounds needs confirming by the address.
  bool is_doubtful(Source source) const;
  bool may_be_loaded(Source source) const;

  // Says that these bounds are used, and so are all that they derive from. Gives whether that is news.
  bool require(Source source);
  bool is_required(Source source) const;

  // Those of one statement, or of the function's entry, whose target's bounds are used.
  std::vector<Derivation> required_derivations(StatementIndex statement) const;
  const std::vector<Derivation>& derivations() const { return derivations_; }

 private:
  friend class Deriver;

  // All that may reach a register.
  struct Reach {
    static constexpr uint32_t nothing = ~0U, several = ~1U;
    uint32_t origin = nothing;
    bool doubtful = false, loaded = false;
    bool operator==(const Reach&) const = default;
  };

  Source intern(Origin origin);
  Source source_of_symbol(const ptx::Operand& symbol);
  Source part_of_frame(const ptx::Operand& base, int64_t offset);
  Reach reach_of(Source source) const;
  Source settled(Source source) const;
  void propagate();

  const ptx::Module& module_;
  const ptx::Function& function_;
  const FrameLayouts& frames_;
  std::vector<const ptx::Instruction*> definitions_;
  std::vector<Origin> origins_;
  std::map<std::tuple<Origin::Kind, uint32_t, int64_t, uint64_t, const ptx::Variable*>, uint32_t> fixed_origins_;
  std::vector<Derivation> derivations_;  // by statement
  std::vector<std::vector<uint32_t>> derivations_of_register_;
  std::vector<Reach> reach_;
  std::vector<bool> may_point_, required_registers_, required_origins_;
};

}  // namespace cuwhy::plan
