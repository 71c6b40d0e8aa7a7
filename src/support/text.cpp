#include "support/text.h"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>

namespace cuwhy {

std::string grouped(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(uint64_t number, std::string_view singular, std::string_view plural) {
  std::string text = grouped(number) + " ";
  if (number == 1) return text.append(singular);
  return plural.empty() ? text.append(singular).append("s") : text.append(plural);
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (size_t index = 0; index < items.size(); index++)
    text += (index == 0 ? "" : index + 1 == items.size() ? " and " : ", ") + items[index];
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  char* readable = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
  std::string name = readable ? readable : symbol;
  free(readable);
  return name;
}

namespace {

int nesting_change(char byte) {
  if (byte == '(' || byte == '<' || byte == '[' || byte == '{') return 1;
  return byte == ')' || byte == '>' || byte == ']' || byte == '}' ? -1 : 0;
}

// Where the parameter list that ends a signature opens; its size if there is none.
size_t start_of_parameters(std::string_view signature) {
  if (!signature.ends_with(')')) return signature.size();
  int depth = 0;
  for (size_t at = signature.size(); at-- > 0;) {
    depth += (signature[at] == ')') - (signature[at] == '(');
    if (depth == 0) return at;
  }
  return signature.size();
}

// Numba mangles a function as its module, its scopes and its name, and then a tag such as "v1". Empty for others.
std::string_view numba_name(std::string_view symbol) {
  const auto take_name = [&] {
    size_t length = 0;
    symbol.remove_prefix(std::from_chars(symbol.begin(), symbol.end(), length).ptr - symbol.begin());
    const std::string_view name = symbol.substr(0, length);
    symbol.remove_prefix(name.size());
    return name;
  };
  if (!symbol.starts_with("_ZN")) return {};
  symbol.remove_prefix(3);
  std::string_view function;
  for (std::string_view name = take_name(); !name.empty(); name = take_name()) function = name;
  if (!symbol.starts_with('B')) return {};
  symbol.remove_prefix(1);
  return take_name().starts_with('v') && symbol.starts_with('B') ? function : std::string_view();
}

}  // namespace

std::string short_name(const std::string& symbol) {
  if (const std::string_view function = numba_name(symbol); !function.empty()) return std::string(function);
  std::string name = demangled(symbol);
  name.erase(start_of_parameters(name));
  if (name.starts_with("void ")) name.erase(0, 5);
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (size_t at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous))
    name.erase(at, anonymous.size());
  // Template arguments of library kernels run to kilobytes.
  constexpr size_t longest = 100;
  if (const size_t arguments = name.find('<'); name.size() > longest && arguments != std::string::npos)
    name = name.substr(0, arguments) + "<...>";
  return name;
}

std::vector<std::string> parameter_types(const std::string& symbol) {
  const std::string signature = demangled(symbol);
  const size_t open = start_of_parameters(signature);
  return open == signature.size()
             ? std::vector<std::string>()
             : split_list(std::string_view(signature).substr(open + 1, signature.size() - open - 2));
}

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> parts;
  int depth = 0;
  for (size_t start = 0, at = 0; at <= list.size(); at++) {
    if (at < list.size() && (list[at] != ',' || depth != 0)) {
      depth += nesting_change(list[at]);
      continue;
    }
    const std::string_view part = list.substr(start, at - start);
    if (const size_t first = part.find_first_not_of(" \t\r\n"); first != std::string_view::npos)
      parts.emplace_back(part.substr(first, part.find_last_not_of(" \t\r\n") + 1 - first));
    start = at + 1;
  }
  return parts;
}

}  // namespace cuwhy
