// A PTX module in a context's memory, and its kernels.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cpu/engine/warp.h"
#include "ptx/ir.h"
#include "support/result.h"

namespace cuwhy::cpu {

struct Program {
  std::string text;
  ptx::Module module;
  std::vector<u64> addresses;         // of each variable that has one; for a texture or surface reference, its handle
  std::vector<u32> indirect_targets;  // the functions whose address is taken

  // Gives a variable its address. `fresh` says whether it still needs its initial value.
  struct Placement {
    u64 address = 0;
    bool fresh = true;
  };
  using Place = std::function<Placement(const ptx::Variable&)>;
  static Result<std::shared_ptr<Program>> load(std::string text, const Place& place);

  u32 target_sm() const;
  u64 constant_bytes() const;
  // Follows `.alias`.
  u32 definition_of(u32 function) const;

  static u64 address_of_function(u32 function) { return (u64{function} + 1) * 16; }
  std::optional<u32> function_at(u64 address) const;
};

// The bits of a literal, as an operand or initialiser of that type.
u64 literal_bits(const ptx::Operand& literal, ptx::Type type);

struct Parameter {
  size_t offset = 0, size = 0;
};

class Kernel {
 public:
  Kernel(std::shared_ptr<const Program> program, u32 function, const target::Gpu& gpu);

  const Program& program() const { return *program_; }
  const ptx::Function& function() const { return program_->module.functions[function_]; }
  // Another kernel of the same module.
  std::shared_ptr<Kernel> sibling(u32 function, const target::Gpu& gpu) const {
    return std::make_shared<Kernel>(program_, function, gpu);
  }
  // The values of a directive such as `.maxntid`.
  std::optional<Extent> directive(std::string_view name) const;

  // Decodes the function when it is first called.
  const Routine& routine(u32 function);
  const Routine& entry() { return routine(function_); }

  // The shared address of one of the module's variables, or of one that `function` declares.
  u32 shared_address(const ptx::Variable& variable) const { return shared_addresses_.at(&variable); }

  // Tells the user what stopped the kernel, and where.
  void report(const std::string& problem, const Routine& routine, const Op& op) const;

  std::string name;
  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0;
  bool takes_parameter_address = false;
  u32 reserved_shared = 0;  // what the system keeps, from address 0
  u64 static_shared = 0;
  u64 local_bytes = 0;

 private:
  std::vector<u32> reachable_functions() const;
  void lay_out_parameters();
  void lay_out_shared_memory();

  std::shared_ptr<const Program> program_;
  u32 function_;
  std::map<const ptx::Variable*, u32> shared_addresses_;
  std::mutex decoding_;
  std::vector<std::atomic<const Routine*>> routines_;
  std::vector<std::unique_ptr<Routine>> decoded_;
};

}  // namespace cuwhy::cpu
