#include "checker/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "checker/python_stack.h"
#include "facts/channel.h"
#include "plan/sites.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using facts::Argument;
using facts::Binding;
using Slot = Binding::Slot;

struct Seen {
  std::mutex mutex;
  std::set<std::tuple<const void*, const facts::Stack*, const facts::Passed*, uint64_t>> launches;
  std::set<std::tuple<const void*, const facts::Stack*, std::string, uint64_t>> signatures;
};

// The arguments as the program laid them out.
class Given {
 public:
  explicit Given(Arguments arguments) : pointers_(arguments.pointers), buffer_(packed_buffer(arguments)) {}

  std::optional<uint64_t> packed_bytes() const { return buffer_.data() ? std::optional(buffer_.size()) : std::nullopt; }

  uint64_t word(size_t index, uint64_t offset, uint64_t size) const {
    uint64_t word = 0;
    size = std::min<uint64_t>(size, sizeof word);
    if (pointers_ && pointers_[index]) std::memcpy(&word, pointers_[index], size);
    if (!pointers_ && offset < buffer_.size()) buffer_.copy(reinterpret_cast<char*>(&word), size, offset);
    return word;
  }

 private:
  void** pointers_;
  std::string_view buffer_;
};

// A wrong type does no harm to a zero, nor a wide one to a small integer. So a launch is judged anew when that changes.
uint64_t classes_of_values(const facts::Passed& passed, const Given& given) {
  uint64_t classes = 0;
  for (size_t index = 0; index < passed.arguments.size(); index++) {
    const Argument& argument = passed.arguments[index];
    if (argument.kind != Argument::Kind::scalar) continue;
    const uint64_t word = given.word(index, argument.offset, argument.size);
    classes = classes * 5 + (word != 0) + !std::in_range<int32_t>(static_cast<int64_t>(word)) + (word >> 32 != 0);
  }
  return classes;
}

Slot::Kind kind_of(const ptx::Variable& parameter) {
  const ptx::TypeClass type = ptx::class_of(parameter.type);
  if (!parameter.dimensions.empty()) return Slot::Kind::aggregate;
  if (type == ptx::TypeClass::floating) return Slot::Kind::floating;
  return type == ptx::TypeClass::bits ? Slot::Kind::unknown : Slot::Kind::integer;
}

// Gives whether the parameters could be told.
bool read_parameters(const Kernel& kernel, Binding& binding) {
  if (kernel.image) {
    const std::lock_guard lock(kernel.image->mutex);
    const Result<ptx::Module>& module = kernel.image->parsed();
    if (const ptx::Function* function = module ? module->find_function(kernel.name) : nullptr) {
      uint32_t end = 0;
      for (const ptx::Operand& operand : function->parameters) {
        const ptx::Variable& parameter = function->variables[operand.index];
        const uint32_t alignment = parameter.effective_alignment();
        binding.slots.push_back({kind_of(parameter), (end + alignment - 1) / alignment * alignment,
                                 static_cast<uint32_t>(parameter.size())});
        end = binding.slots.back().offset + binding.slots.back().size;
      }
      binding.launch.definition = plan::LineTable(*module, *function).definition();
      return true;
    }
  }
  for (const auto [offset, size] : kernel.parameters_by_driver())
    binding.slots.push_back({Slot::Kind::unknown, offset, size});
  return !binding.slots.empty();
}

bool is_device_array(uint64_t address) {
  const AllocationRef found = allocations().find(address);
  return found && found->is_live() &&
         (found->memory == facts::Memory::device || found->memory == facts::Memory::stream_ordered);
}

void report_unreadable(const Binding& binding, uint32_t index, const char* what) {
  report({.kind = "argument-mismatch",
          .message = fmt::format("the list of arguments of kernel `{}` holds {} for {{parameter}}",
                                 short_name(binding.launch.kernel), what),
          .help = "each entry of the list is the address of an argument, as in `void* args[] = {&array, &n}`",
          .call = binding.launch.call,
          .notes = {"the driver would have crashed on reading it, so the launch fails"},
          .launch = binding.launch,
          .parameter = facts::Parameter{index}});
}

// The list's length is not known, so it is read no further than its first bad entry.
bool is_readable(const Binding& binding, void** pointers) {
  for (uint32_t index = 0; index < binding.slots.size(); index++) {
    const auto entry = reinterpret_cast<uint64_t>(pointers[index]);
    const bool is_device = is_device_array(entry);
    if (!is_device && entry >= 1 << 16) continue;
    report_unreadable(binding, index, is_device ? "the device pointer itself" : entry == 0 ? "a null" : "a number");
    return false;
  }
  return true;
}

// Of a launch from C or C++, all that is known is the bytes. Gives whether they look wrong.
bool note_addresses(Binding& binding, Arguments arguments) {
  bool has_misplaced_address = false;
  for (size_t index = 0; arguments.pointers && index < binding.slots.size(); index++) {
    Slot& slot = binding.slots[index];
    // An aligned word lies in one page.
    if (slot.size > 8 || reinterpret_cast<uintptr_t>(arguments.pointers[index]) % 8 != 0) continue;
    const uint64_t word = Given(arguments).word(index, 0, 8);
    const AllocationRef array = allocations().find(word);
    slot.holds_address = array && (slot.size == 8 || array->address == word);
    has_misplaced_address |= slot.holds_address && slot.size < 8;
  }
  return has_misplaced_address || (binding.packed_bytes && *binding.packed_bytes < binding.parameter_bytes());
}

// All that decides whether the types fit.
std::string signature_of(const facts::Passed& passed) {
  std::string signature;
  for (const Argument& argument : passed.arguments)
    signature += fmt::format("{} {} {} {};", static_cast<int>(argument.kind), argument.dtype, argument.size,
                             argument.shape.empty());
  return signature;
}

void say_if_python_lacks_hooks() {
  static constinit std::atomic<bool> has_looked = false;
  if (has_looked.exchange(true) || !lacks_python_hooks()) return;
  facts::send(
      {facts::new_id(),
       facts::Limitation{"Python ran without cuwhy's hooks, so its lines, types and pools are unknown: they need "
                         "ctypes and PYTHONPATH, which -I, -E and -S turn off"}});
}

template <class Set>
bool is_new(Set Seen::* set, typename Set::value_type key) {
  Seen& seen = forever<Seen>();
  const std::lock_guard lock(seen.mutex);
  return (seen.*set).insert(std::move(key)).second;
}

}  // namespace

std::string_view packed_buffer(Arguments arguments) {
  const char* buffer = nullptr;
  size_t size = 0;
  for (void** option = arguments.extra; option && option[0] != CU_LAUNCH_PARAM_END; option += 2) {
    if (option[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(option[1]);
    if (option[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && option[1]) size = *static_cast<size_t*>(option[1]);
  }
  return {buffer, buffer ? size : 0};
}

bool check_arguments(Kernel& kernel, const Shape& shape, Arguments arguments) {
  // The compiler has checked a <<<launch>>>.
  if (!checks().calls || std::string_view(api_in_progress()) == "__cudaLaunchKernel") return true;
  const Call call = this_call();
  const Given given(arguments);
  const uint64_t classes = call.passed ? classes_of_values(*call.passed, given) : 0;
  const std::tuple key(&kernel.name, call.stack, call.passed, classes);
  if (!is_new(&Seen::launches, key)) return true;
  say_if_python_lacks_hooks();
  if (call.passed ? call.passed->is_compiled_to_fit : call.is_vendors()) return true;

  Binding binding = {.launch = {kernel.name, {}, shape.grid, shape.block, shape.shared_bytes, {}, call.as_fact()},
                     .packed_bytes = given.packed_bytes()};
  if (!read_parameters(kernel, binding)) return true;
  binding.launch.arguments.resize(binding.slots.size());
  const size_t count = call.passed ? call.passed->arguments.size() : binding.slots.size();
  const bool can_run =
      !arguments.pointers || (call.passed ? count >= binding.slots.size() : is_readable(binding, arguments.pointers));
  for (size_t index = 0; can_run && index < binding.slots.size(); index++)
    binding.launch.arguments[index] = given.word(index, binding.slots[index].offset, binding.slots[index].size);
  for (size_t index = 0; call.passed && index < count; index++)
    binding.passed_words.push_back(
        given.word(index, call.passed->arguments[index].offset, call.passed->arguments[index].size));

  const bool needs_judging =
      call.passed ? is_new(&Seen::signatures, {&kernel.name, call.stack, signature_of(*call.passed), classes})
                  : can_run && note_addresses(binding, arguments);
  if (needs_judging) facts::send({facts::new_id(), std::move(binding)});
  if (can_run) return true;
  mark_failure_handled();
  Seen& seen = forever<Seen>();
  const std::lock_guard lock(seen.mutex);
  seen.launches.erase(key);
  return false;
}

}  // namespace cuwhy::checker
