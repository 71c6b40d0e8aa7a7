#include "causes/source.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/files.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

constexpr size_t longest_declaration_lines = 64;

bool is_word_character(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) || byte == '_'; }

// Keeps the length, so that positions stay true.
void blank_comments(std::string& text) {
  for (size_t at = text.find('/'); at != std::string::npos && at + 1 < text.size(); at = text.find('/', at + 1)) {
    if (text[at + 1] != '/' && text[at + 1] != '*') continue;
    const size_t end =
        text[at + 1] == '/' ? text.find('\n', at) : std::min(text.find("*/", at + 2), text.size() - 2) + 2;
    std::fill(text.begin() + at, text.begin() + std::min(end, text.size()), ' ');
  }
}

// What lies between the parenthesis at `open` and its match.
std::string_view enclosed(std::string_view text, size_t open) {
  int depth = 0;
  for (size_t at = open; at < text.size(); at++) {
    depth += (text[at] == '(') - (text[at] == ')');
    if (depth == 0) return text.substr(open + 1, at - open - 1);
  }
  return {};
}

std::string name_declared_by(std::string_view parameter) {
  parameter = parameter.substr(0, parameter.find('='));
  // `float (*rows)[4]` and `void (*f)(int)` have the name inside the parentheses.
  if (const size_t pointer = parameter.find("(*"); pointer != std::string_view::npos)
    parameter = parameter.substr(0, parameter.find(')', pointer));
  while (parameter.ends_with(']') || parameter.ends_with(' '))
    parameter = parameter.substr(0, parameter.find_last_of(parameter.back() == ']' ? "[" : " "));
  const auto start = std::find_if_not(parameter.rbegin(), parameter.rend(), is_word_character).base();
  const std::string name(start, parameter.end());
  constexpr std::array keywords = {"int",  "char",  "short",    "long",         "float",     "double",
                                   "bool", "const", "unsigned", "__restrict__", "__restrict"};
  const bool is_type =
      start == parameter.begin() || *std::prev(start) == ':' || std::ranges::find(keywords, name) != keywords.end();
  return is_type ? "" : name;
}

}  // namespace

std::string base_name(std::string_view function) {
  function = function.substr(0, function.find('<'));
  const size_t scope = function.rfind("::");
  return std::string(scope == std::string_view::npos ? function : function.substr(scope + 2));
}

const std::vector<std::string>& Sources::lines_of(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  if (!is_new) return entry->second;
  const Result<MappedFile> file = MappedFile::open(path);
  std::string_view text = file ? file->bytes() : "";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (const std::string_view line : split(text, '\n'))
    entry->second.emplace_back(line.substr(0, line.size() - line.ends_with('\r')));
  return entry->second;
}

std::string Sources::line_at(const report::Place& place) {
  if (place.line == 0) return "";
  const std::vector<std::string>& lines = lines_of(place.file);
  return place.line <= lines.size() ? lines[place.line - 1] : "";
}

std::vector<std::string> Sources::parameter_names(const report::Place& place, const std::string& kernel, size_t count) {
  if (place.line == 0) return {};
  const std::vector<std::string>& lines = lines_of(place.file);
  std::string text;
  size_t end_of_place = 0;
  for (size_t line = place.line - std::min<size_t>(place.line, longest_declaration_lines);
       line < std::min(lines.size(), place.line + longest_declaration_lines); line++) {
    text += lines[line] + "\n";
    if (line < place.line) end_of_place = text.size();
  }
  blank_comments(text);
  std::ranges::replace_if(text, [](char byte) { return std::isspace(static_cast<unsigned char>(byte)); }, ' ');

  // The last "name(" that starts by the end of the line is the definition's.
  const std::string name = base_name(kernel);
  for (size_t at = text.rfind(name, end_of_place); at != std::string::npos && !name.empty();
       at = at == 0 ? std::string::npos : text.rfind(name, at - 1)) {
    const size_t open = text.find_first_not_of(' ', at + name.size());
    if ((at > 0 && is_word_character(text[at - 1])) || open == std::string::npos || text[open] != '(') continue;
    std::vector<std::string> names = split_list(enclosed(text, open));
    if (names.size() != count) return {};
    std::ranges::transform(names, names.begin(), name_declared_by);
    return names;
  }
  return {};
}

}  // namespace cuwhy::causes
