#include "causes/mismatches.h"

#include <fmt/format.h>

#include <algorithm>

#include "causes/types.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::Argument;
using facts::Binding;
using Harm = Mismatch::Harm;
using Kind = Type::Kind;
using Slot = Binding::Slot;

constexpr uint64_t lowest_address = uint64_t{1} << 32;

// Nothing if they fit.
std::optional<Harm> compare_elements(const Type& declared, const Type& given) {
  if (given.kind == Kind::unknown) return std::nullopt;
  const bool is_wide_integer = given.kind == Kind::integer && given.size == 8;
  if (declared.indirections > 1)
    return is_wide_integer || given.is_byte() ? std::nullopt : std::optional(Harm::to_array);
  // C++ has no type of its own for some small floats.
  if (declared.kind == Kind::unknown || declared.is_byte() ||
      (declared.size == given.size && (declared.kind == given.kind || declared.size <= 2)))
    return std::nullopt;
  const bool is_for_bits = declared.kind == Kind::integer && !declared.is_signed && declared.size >= given.size;
  const bool is_for_wide_loads =
      declared.lanes > 1 && (declared.size * declared.lanes >= 16 || given.size < declared.size);
  return given.is_byte() || is_for_bits || is_for_wide_loads ? Harm::only_if_overrun : Harm::to_array;
}

// Whether the source casts this pointer to another, or a value's bits to another type.
bool reinterprets(std::string_view source, const std::string& name) {
  std::string text(source);
  std::erase_if(text, [](char byte) { return byte <= ' '; });
  for (const std::string& cast : {"*)" + name, "*)(" + name, "*)&" + name, "*>(" + name, "*>(&" + name})
    for (size_t at = text.find(cast); at != std::string::npos; at = text.find(cast, at + 1))
      if (!is_word_character(text[at + cast.size()])) return true;
  return std::ranges::any_of(
      std::array{"int_as_float(", "float_as_int(", "float_as_uint(", "_as_longlong(", "_as_double("},
      [&](const char* call) { return text.find(call + name + "[") != std::string::npos; });
}

class Judge {
 public:
  Judge(Places& places, const Binding& binding)
      : binding_(binding), passed_(binding.launch.call.passed), declaration_(places.declaration_of(binding.launch)) {
    std::vector<std::string> exact = parameter_types(binding.launch.kernel);
    if (exact.size() != binding.slots.size()) exact.clear();
    for (uint32_t index = 0; index < binding.slots.size(); index++) {
      const std::string name = places.parameter_name(binding.launch, index);
      Declared& declared = declared_.emplace_back(
          Declared{name, name.empty() ? fmt::format("parameter {}", index + 1) : fmt::format("`{}`", name)});
      if (index < declaration_.parameters.size()) declared.text = declaration_.parameters[index].type;
      declared.type = exact.empty() ? type_of_cpp(declared.text, declaration_.source) : type_of_cpp(exact[index]);
      // A template's `T *` says little.
      if (!exact.empty() && type_of_cpp(declared.text, declaration_.source).kind == Kind::unknown)
        declared.text = exact[index];
      complete_from_ptx(declared, binding.slots[index]);
    }
  }

  std::vector<Mismatch> judge() {
    if (!passed_) {
      judge_bytes();
    } else if (!binding_.stride_conflicts.empty()) {
      judge_strides();
    } else if (passed_->arguments.size() != declared_.size()) {
      judge_count();
    } else {
      for (uint32_t index = 0; index < declared_.size(); index++) judge_argument(index);
    }
    return std::move(found_);
  }

 private:
  struct Declared {
    std::string name, phrase, text;
    Type type;
  };

  // The PTX has the last word. It does not tell a pointer from an integer of 8 bytes.
  static void complete_from_ptx(Declared& declared, const Slot& slot) {
    Type& type = declared.type;
    if (type.indirections != 0 ? slot.size != 8 : type.size * type.lanes != slot.size) type = {};
    if (type.kind != Kind::unknown || type.indirections != 0) return;
    if (slot.kind == Slot::Kind::floating) type = {Kind::floating, slot.size};
    if (slot.kind == Slot::Kind::integer) type = {Kind::integer, slot.size};
    if (declared.text.empty() && type.kind != Kind::unknown) declared.text = cpp_name(type);
  }

  bool is_packed() const { return binding_.packed_bytes.has_value(); }
  bool is_pycuda() const { return passed_->package == "PyCUDA"; }

  // Whether a wrong size in a packed buffer has moved later arguments, or left the last one short.
  bool is_shifted() const {
    return is_packed() &&
           (*binding_.packed_bytes < binding_.parameter_bytes() ||
            !std::ranges::equal(passed_->arguments, binding_.slots, {}, &Argument::offset, &Slot::offset));
  }

  Mismatch& add(uint32_t index, Harm harm, const std::string& given, std::string help) {
    const Declared& declared = declared_[index];
    const std::string how = declared.text.empty() ? fmt::format("of {} bytes", binding_.slots[index].size)
                                                  : fmt::format("declared `{}`", declared.text);
    return found_.emplace_back(
        Mismatch{harm, index, declared.phrase, fmt::format("{} for {{}}, {}", given, how), std::move(help)});
  }

  void judge_argument(uint32_t index) {
    const Argument& given = passed_->arguments[index];
    const Type& declared = declared_[index].type;
    if (given.kind == Argument::Kind::other) return;
    const bool is_pointer = given.kind == Argument::Kind::array || given.kind == Argument::Kind::address;
    const bool is_number = given.kind != Argument::Kind::bytes && given.size == given.item_size &&
                           type_of_dtype(given.dtype).kind != Kind::unknown;
    if (declared.indirections != 0) {
      is_pointer ? judge_elements(index) : judge_value_for_pointer(index, is_number);
    } else if (is_pointer) {
      judge_pointer_for_value(index);
    } else if (is_number && declared.is_scalar()) {
      judge_number(index);
    } else if (given.size != binding_.slots[index].size) {
      add(index, Harm::to_launch, fmt::format("a value of {}", counted(given.size, "byte")),
          fmt::format("pass {{}} as a value of {} bytes, with the same members and padding as in the kernel",
                      binding_.slots[index].size));
    }
  }

  void judge_elements(uint32_t index) {
    const Argument& given = passed_->arguments[index];
    const Declared& declared = declared_[index];
    const Type element = type_of_dtype(given.dtype);
    std::optional<Harm> harm = compare_elements(declared.type, element);
    if (!harm) return;
    if (!declared.name.empty() && reinterprets(declaration_.source, declared.name)) harm = Harm::only_if_overrun;
    if (declared.type.indirections > 1) {
      add(index, *harm, array_type(given),
          fmt::format(
              "an array holds no pointers to its rows: declare {{}} as `{} *` and index with `row * width + column`",
              cpp_name(element)));
      return;
    }
    const std::string wanted = dtype_name(declared.type);
    add(index, *harm, array_type(given),
        fmt::format("make {{}} {0}, with `dtype=np.{0}` or `.astype(np.{0})`, or declare `{1} *` in the kernel", wanted,
                    cpp_name(element)))
        .note = declared.type.size == element.size
                    ? fmt::format("nothing is converted: the kernel takes the bits of {} for {}", given.dtype, wanted)
                    : fmt::format("nothing is converted: the elements have {}, and the kernel steps by {}",
                                  counted(given.item_size, "byte"), declared.type.size * declared.type.lanes);
  }

  // What fits the parameter's place is passed as it is meant.
  bool arrives_whole(uint32_t index) const {
    const uint32_t given = passed_->arguments[index].size, wanted = binding_.slots[index].size;
    return given == wanted || (is_packed() ? !is_shifted() : given > wanted);
  }

  void judge_value_for_pointer(uint32_t index, bool is_number) {
    const Argument& given = passed_->arguments[index];
    const uint64_t word = binding_.passed_words[index];
    const bool may_be_address = given.size == 8 && type_of_dtype(given.dtype).kind != Kind::floating &&
                                (is_number || given.kind == Argument::Kind::bytes) && word >= lowest_address;
    if (may_be_address || (is_number && word == 0 && given.kind == Argument::Kind::scalar && arrives_whole(index)))
      return;
    if (given.kind == Argument::Kind::host_array) {
      add(index, Harm::to_launch, fmt::format("the host array {}, by value,", array_type(given)),
          is_pycuda() ? "wrap {} in drv.In, drv.Out or drv.InOut, or copy to the device with gpuarray.to_gpu"
                      : "copy {} to the device with cp.asarray");
    } else {
      add(index, Harm::to_launch, value_phrase(given),
          "check the order of the arguments, and pass a device array for {} or take it by value in the kernel");
    }
  }

  void judge_pointer_for_value(uint32_t index) {
    const Argument& given = passed_->arguments[index];
    const Type& declared = declared_[index].type;
    const bool wraps_number = given.kind == Argument::Kind::array && given.has_shape && given.shape.empty();
    if (binding_.slots[index].size >= 8 && declared.kind != Kind::floating && !(wraps_number && declared.is_scalar()))
      return;
    if (binding_.passed_words[index] == 0 && arrives_whole(index)) return;
    const bool is_wrapped = given.origin.starts_with("drv.");
    add(index, Harm::to_launch,
        is_wrapped                            ? fmt::format("the address from {}({})", given.origin, array_type(given))
        : given.kind == Argument::Kind::array ? "the address of " + array_type(given)
                                              : "a device address",
        !declared.is_scalar() ? "pass {} by value, or declare a pointer in the kernel"
        : is_wrapped && wraps_number
            ? fmt::format("pass {{}} as np.{}(value), without {}, which is for arrays", dtype_name(declared),
                          given.origin)
            : fmt::format("check the order of the arguments, and pass {{}} as np.{}(value)", dtype_name(declared)))
        .note = received_note(index);
  }

  void judge_number(uint32_t index) {
    const Argument& given = passed_->arguments[index];
    const Type declared = declared_[index].type, type = type_of_dtype(given.dtype);
    const uint64_t word = binding_.passed_words[index];
    const bool is_same_kind = (declared.kind == Kind::floating) == (type.kind == Kind::floating) && type.lanes == 1;
    if (is_same_kind && declared.size == type.size) return;
    const std::string meant = value_text(type, word);
    const auto arrives_as = [&](bool is_signed) {
      return meant == value_text({Kind::integer, declared.size, 1, is_signed}, binding_.launch.arguments[index]);
    };
    // A float's 16 bits are often passed as an integer.
    if (declared.size == 2 && type.size == 2) return;
    if (arrives_whole(index) &&
        (word == 0 || (is_same_kind && type.kind != Kind::floating && (arrives_as(true) || arrives_as(false)))))
      return;
    const bool is_too_large =
        is_same_kind && type.kind == Kind::integer && arrives_whole(index) && type.size > declared.size;
    add(index, Harm::to_launch, value_phrase(given),
        is_too_large ? "the value does not fit: declare {} as `long long` in the kernel"
        : given.origin == "prepare"
            ? fmt::format("give np.{} for {{}} in the types passed to prepare()", dtype_name(declared))
            : fmt::format("pass {{}} as np.{}(value), or declare `{}` in the kernel", dtype_name(declared),
                          cpp_name(type)))
        .note = received_note(index);
  }

  static std::string value_phrase(const Argument& given) {
    if (given.kind == Argument::Kind::bytes) return fmt::format("a struct of {}", counted(given.size, "byte"));
    if (given.origin.empty() || given.origin == "prepare") return "np." + given.dtype;
    return fmt::format("a Python {}, which is passed as {},", given.origin, given.dtype);
  }

  std::string received_note(uint32_t index) const {
    const std::string received = value_text(declared_[index].type, binding_.launch.arguments[index]);
    const Argument& given = passed_->arguments[index];
    const std::string meant =
        given.kind == Argument::Kind::array ? "" : value_text(type_of_dtype(given.dtype), binding_.passed_words[index]);
    if (!is_packed() && given.size < binding_.slots[index].size)
      return fmt::format("the upper bytes of {} are whatever follows the value in memory", declared_[index].phrase);
    if (received.empty()) return "";
    if (received == meant) return fmt::format("the size of {} moves the arguments after it", declared_[index].phrase);
    return fmt::format("{} receives {}{}", declared_[index].phrase, received,
                       meant.empty() ? "" : " in place of " + meant);
  }

  std::string parameter_list() const {
    std::vector<std::string> phrases;
    std::ranges::transform(declared_, std::back_inserter(phrases), &Declared::phrase);
    return std::ranges::all_of(declared_, &std::string::empty, &Declared::name) ? "each parameter" : listed(phrases);
  }

  void judge_count() {
    // A struct may be packed from its members, or several parameters from one struct.
    const bool has_struct =
        std::ranges::count(binding_.slots, Slot::Kind::aggregate, &Slot::kind) != 0 ||
        std::ranges::any_of(passed_->arguments,
                            [](const Argument& given) {
                              return given.size > given.item_size && given.kind == Argument::Kind::host_array;
                            }) ||
        std::ranges::count(passed_->arguments, Argument::Kind::bytes, &Argument::kind) != 0;
    if (is_packed() && has_struct && binding_.parameter_bytes() - *binding_.packed_bytes < 8) return;
    found_.push_back({.fault = fmt::format("{} for its {}", counted(passed_->arguments.size(), "argument"),
                                           counted(declared_.size(), "parameter")),
                      .help = declared_.empty() ? "pass no arguments"
                                                : fmt::format("pass a value for {}, in that order", parameter_list())});
  }

  void judge_strides() {
    for (const Binding::StrideConflict& conflict : binding_.stride_conflicts) {
      const Argument& given = passed_->arguments[conflict.parameter];
      std::vector<int64_t> strides, dense(given.shape.size(), 1);
      for (const int64_t stride : given.strides) strides.push_back(stride / given.item_size);
      for (size_t axis = dense.size(); axis-- > 1;) dense[axis - 1] = dense[axis] * given.shape[axis];
      const char* remedy = passed_->package == "Triton" ? "`.contiguous()`"
                           : is_pycuda()                ? "np.ascontiguousarray, or a GPUArray's `.copy()`"
                                                        : "cp.ascontiguousarray";
      found_.push_back(
          {Harm::to_array, conflict.parameter, declared_[conflict.parameter].phrase,
           fmt::format("a view of {} for {{}}, and indexes it as if it were contiguous", array_type(given)),
           fmt::format("pass a contiguous copy of {{}}, made with {}, or pass the strides and index with them", remedy),
           fmt::format("the view's strides are ({}) elements; a contiguous array's would be ({})",
                       fmt::join(strides, ", "), fmt::join(dense, ", ")),
           conflict.access});
    }
  }

  void judge_bytes() {
    if (is_packed() && *binding_.packed_bytes < binding_.parameter_bytes()) {
      std::vector<std::string> layout;
      layout.reserve(declared_.size());
      for (size_t index = 0; index < declared_.size(); index++)
        layout.push_back(fmt::format("{} at byte {}", declared_[index].phrase, binding_.slots[index].offset));
      found_.push_back({.fault = fmt::format("a buffer of {} for parameters that take {}",
                                             counted(*binding_.packed_bytes, "byte"), binding_.parameter_bytes()),
                        .help = "pack every argument, each at its own alignment: " + listed(layout)});
      return;
    }
    // Stale bytes beside a number can look like an address, so a pointer must be lacking one too.
    const auto first = [&](auto fits) {
      uint32_t index = 0;
      while (index < declared_.size() && !fits(binding_.slots[index], declared_[index].type, index)) index++;
      return index;
    };
    const uint32_t number =
        first([](const Slot& slot, const Type&, uint32_t) { return slot.size < 8 && slot.holds_address; });
    const uint32_t pointer = first([&](const Slot& slot, const Type& type, uint32_t index) {
      return type.indirections != 0 && !slot.holds_address && binding_.launch.arguments[index] != 0;
    });
    if (std::max(number, pointer) == declared_.size()) return;
    add(number, Harm::to_launch, "a device pointer",
        fmt::format("list the arguments in the order of the parameters: {}", parameter_list()))
        .note = fmt::format("{} is a pointer, and is given none", declared_[pointer].phrase);
  }

  const Binding& binding_;
  const std::optional<facts::Passed>& passed_;
  Declaration declaration_;
  std::vector<Declared> declared_;
  std::vector<Mismatch> found_;
};

}  // namespace

std::vector<Mismatch> find_mismatches(Places& places, const Binding& binding) { return Judge(places, binding).judge(); }

std::string array_type(const Argument& argument) {
  if (argument.has_shape && argument.shape.empty()) return argument.dtype;
  return fmt::format("{}[{}]", argument.dtype, fmt::join(argument.shape, ", "));
}

}  // namespace cuwhy::causes
