// Builds the nodes of a kernel's formulas, and says what each instruction computes.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "plan/formulas.h"
#include "plan/sites.h"

namespace cuwhy::plan {

class FormulaGraph {
 public:
  using NodeIndex = Formulas::NodeIndex;
  using Op = Formulas::Op;
  using ValueOf = std::function<NodeIndex(Register)>;

  // `formulas` must have all its bases before any operand is read.
  FormulaGraph(const ptx::Module& module, const ptx::Function& kernel, Formulas& formulas);

  NodeIndex make(const Formulas::Node& node);
  NodeIndex constant(int64_t value, uint8_t bits) { return make({Op::constant, bits, false, 0, 0, value}); }
  NodeIndex always() { return constant(-1, 1); }
  NodeIndex binary(Op op, uint8_t bits, NodeIndex a, NodeIndex b) { return make({op, bits, false, a, b}); }
  NodeIndex negation(NodeIndex condition) { return make({Op::negation, 1, false, condition}); }
  NodeIndex both(NodeIndex a, NodeIndex b);
  NodeIndex after(int32_t loop, NodeIndex value);
  NodeIndex choice(NodeIndex condition, NodeIndex if_true, NodeIndex if_false);

  // A value that is not known yet. It stays unknown unless it is resolved.
  NodeIndex placeholder(uint8_t bits);
  // Makes it `first + trip * step`, if `next` is the placeholder plus some step.
  void resolve_induction(NodeIndex placeholder, int32_t loop, NodeIndex first, NodeIndex next);

  NodeIndex operand(const ptx::Operand& operand, uint8_t bits, const ValueOf& value_of);
  // The value of each register that the instruction writes, were it not predicated.
  std::vector<std::pair<Register, NodeIndex>> results(StatementIndex at, const ValueOf& value_of);

  // 0 for a register that holds no single integer or condition.
  uint8_t bits_of(Register reg) const;
  uint32_t line_of(StatementIndex at);

  // Removes the nodes that no access or loop needs.
  void prune();

 private:
  NodeIndex extended(NodeIndex value, ptx::Type from, uint8_t bits);
  NodeIndex arithmetic(StatementIndex at, const ptx::Instruction& instruction, const ValueOf& value_of);
  NodeIndex product(const ptx::Form& form, NodeIndex a, NodeIndex b);
  NodeIndex comparison(StatementIndex at, const ptx::Form& form, NodeIndex a, NodeIndex b);
  NodeIndex loaded_argument(const ptx::Instruction& load, uint32_t element);
  std::optional<NodeIndex> step_of(NodeIndex placeholder, NodeIndex next, int& budget);

  const ptx::Module& module_;
  const ptx::Function& kernel_;
  Formulas& formulas_;
  const LineTable lines_;
  const std::vector<const ptx::Instruction*> definitions_;
  std::map<Formulas::Node, NodeIndex> known_nodes_;
};

// The position of `item`, which is added if it is new.
template <class Item>
uint32_t position_in(std::vector<Item>& items, const Item& item) {
  const size_t position = std::ranges::find(items, item) - items.begin();
  if (position == items.size()) items.push_back(item);
  return position;
}

}  // namespace cuwhy::plan
