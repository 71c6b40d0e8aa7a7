#include "support/text.h"

#include <cxxabi.h>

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

}  // namespace

std::string short_name(const std::string& symbol) {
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
