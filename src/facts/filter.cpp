#include "facts/filter.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "facts/environment.h"
#include "support/text.h"

namespace cuwhy::facts {

// A line each, told apart by its first character.
std::string FilterOptions::encode() const {
  std::string text;
  for (const std::string& option : wanted) text += "+" + option + "\n";
  for (const std::string& option : excluded) text += "-" + option + "\n";
  if (skip != 0) text += "s" + std::to_string(skip) + "\n";
  if (count != 0) text += "c" + std::to_string(count) + "\n";
  return text;
}

FilterOptions FilterOptions::decode(std::string_view text) {
  FilterOptions options;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::string value(line.substr(1));
    if (line[0] == '+' || line[0] == '-') (line[0] == '+' ? options.wanted : options.excluded).push_back(value);
    if (line[0] == 's' || line[0] == 'c')
      (line[0] == 's' ? options.skip : options.count) = strtoull(value.c_str(), nullptr, 10);
  }
  return options;
}

// compute-sanitizer looks at the symbol alone. The name in the source does as well here.
bool Filter::Pattern::matches(const std::string& symbol) const {
  const std::string name = short_name(symbol);
  return std::ranges::any_of(std::array{symbol, name, name.substr(0, name.find('<'))}, [&](const std::string& one) {
    switch (kind) {
      case Kind::whole: return one == text;
      case Kind::part: return one.find(text) != std::string::npos;
      case Kind::expression: return regexec(expression.get(), one.c_str(), 0, nullptr, 0) == 0;
      default: return fnmatch(text.c_str(), one.c_str(), 0) == 0;
    }
  });
}

Result<void> Filter::add(const std::string& option, std::vector<Pattern>& patterns) {
  using Kind = Pattern::Kind;
  if (constexpr std::string_view key = "regex="; option.starts_with(key)) {
    auto compiled = std::make_unique<regex_t>();
    if (regcomp(compiled.get(), option.c_str() + key.size(), REG_EXTENDED | REG_NOSUB) != 0)
      return failure("`" + option + "` is not a POSIX extended regular expression");
    patterns.push_back({Kind::expression, "", {compiled.release(), [](regex_t* done) {
                                                 regfree(done);
                                                 delete done;
                                               }}});
    return {};
  }
  for (const std::string& pair : split_list(option)) {
    const size_t equals = pair.find('=');
    const std::string key = pair.substr(0, equals), value = pair.substr(equals + 1);
    const bool is_whole = key == "kne" || key == "kernel_name", is_part = key == "kns" || key == "kernel_substring";
    if (equals != std::string::npos && !is_whole && !is_part)
      return failure("`" + pair + "` is not a kernel filter: give a name, kne=NAME, kns=PART or regex=EXPRESSION");
    patterns.push_back({equals == std::string::npos ? Kind::wildcards : is_whole ? Kind::whole : Kind::part, value});
  }
  return {};
}

Result<std::unique_ptr<Filter>> Filter::compile(const FilterOptions& options) {
  auto filter = std::make_unique<Filter>();
  filter->skip_ = options.skip;
  filter->count_ = options.count;
  for (const auto& [given, patterns] :
       {std::pair(&options.wanted, &filter->wanted_), std::pair(&options.excluded, &filter->excluded_)})
    for (const std::string& option : *given)
      if (const Result<void> added = add(option, *patterns); !added) return failure(added.error());
  return filter;
}

const char* Filter::why_passed_over(const std::string& symbol) {
  const std::lock_guard lock(mutex_);
  const auto [chosen, is_new] = is_chosen_.try_emplace(symbol);
  const auto matches = [&](const Pattern& pattern) { return pattern.matches(symbol); };
  if (is_new)
    chosen->second =
        (wanted_.empty() || std::ranges::any_of(wanted_, matches)) && std::ranges::none_of(excluded_, matches);
  if (!chosen->second) return "the kernel filter leaves it out";
  const uint64_t before = launches_++;
  return before < skip_ || (count_ != 0 && before - skip_ >= count_)
             ? "--launch-skip or --launch-count leaves launches out"
             : nullptr;
}

const char* why_passed_over(const std::string& symbol) {
  static Filter* const filter = []() -> Filter* {
    const char* text = getenv(filter_variable);
    auto compiled = text && text[0] != 0 ? Filter::compile(FilterOptions::decode(text)) : nullptr;
    return compiled ? compiled->release() : nullptr;
  }();
  return filter ? filter->why_passed_over(symbol) : nullptr;
}

}  // namespace cuwhy::facts
