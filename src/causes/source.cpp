#include "causes/source.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/files.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

constexpr size_t longest_declaration_lines = 64;

// Keeps the length, so that positions stay true.
void blank_comments(std::string& text, size_t from) {
  for (size_t at = text.find('/', from); at != std::string::npos && at + 1 < text.size(); at = text.find('/', at + 1)) {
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

std::vector<Declaration::Parameter> parameters_in(std::string_view list) {
  std::vector<Declaration::Parameter> parameters;
  for (std::string& text : split_list(list)) {
    const std::string name = name_declared_by(text);
    text.resize(std::min(text.size(), text.find('=')));
    if (!name.empty()) text.erase(text.rfind(name, text.find('[')), name.size());
    text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }), text.end());
    parameters.push_back({name, text.substr(0, text.find_last_not_of(' ') + 1)});
  }
  return parameters;
}

// Where `name` stands before a parenthesis, as the positions of those parentheses.
std::vector<size_t> lists_after(std::string_view text, const std::string& name, size_t last_start) {
  std::vector<size_t> lists;
  for (size_t at = text.find(name); at <= last_start && at != std::string::npos && !name.empty();
       at = text.find(name, at + 1)) {
    const size_t open = text.find_first_not_of(' ', at + name.size());
    if ((at == 0 || !is_word_character(text[at - 1])) && open != std::string::npos && text[open] == '(')
      lists.push_back(open);
  }
  return lists;
}

}  // namespace

bool is_word_character(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) || byte == '_'; }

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

Declaration Sources::declaration(const report::Place& place, const std::string& kernel, size_t count) {
  if (place.file.empty()) return {};
  Declaration found;
  size_t first_start = 0, last_start = std::string::npos, number = 0;
  for (const std::string& line : lines_of(place.file)) {
    found.source += line + "\n";
    if (++number == place.line) last_start = found.source.size();
    if (number + longest_declaration_lines == place.line) first_start = found.source.size();
  }
  blank_comments(found.source, place.file.ends_with(".py") ? first_start : 0);
  std::string text = found.source.substr(first_start);
  std::ranges::replace_if(text, [](char byte) { return std::isspace(static_cast<unsigned char>(byte)); }, ' ');

  std::vector<size_t> lists = lists_after(text, base_name(kernel), last_start - first_start);
  // The last "name(" that starts by the end of the line is the definition's.
  if (place.line != 0 && !lists.empty()) lists = {lists.back()};
  for (const size_t open : lists) {
    const std::string_view list = enclosed(text, open);
    const size_t body = text.find_first_not_of(' ', open + list.size() + 2);
    const std::vector<Declaration::Parameter> parameters = parameters_in(list);
    if (parameters.size() != count || list.find('#') != std::string_view::npos ||
        (place.line == 0 && (body == std::string::npos || text[body] != '{')))
      continue;
    if (found.parameters.empty()) found.parameters = parameters;
    // Overloads, or the branches of an #if.
    for (size_t index = 0; index < count; index++)
      if (parameters[index].type != found.parameters[index].type) found.parameters[index].type.clear();
  }
  return found;
}

std::vector<std::string> Sources::parameter_names(const report::Place& place, const std::string& kernel, size_t count) {
  std::vector<std::string> names;
  for (Declaration::Parameter& parameter : declaration(place, kernel, count).parameters)
    names.push_back(std::move(parameter.name));
  return names;
}

}  // namespace cuwhy::causes
