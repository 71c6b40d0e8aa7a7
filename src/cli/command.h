// A command as a table of its options. Only main.cpp knows the library that parses them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace cuwhy::cli {

struct Option {
  std::string name;        // "--json", or a positional argument's name
  std::string value_name;  // "FILE"
  std::string help;        // empty for one that is not listed
  std::variant<bool*, double*, uint64_t*, std::string*, std::vector<std::string>*> target;
  bool required = false;
  std::vector<std::string> choices;
  std::string short_name;  // "-q"
  std::string bare_value;  // if set, a value must follow an "=", and this stands for none

  bool is_named() const { return name.starts_with('-'); }
  bool takes_next_word() const { return is_named() && !std::holds_alternative<bool*>(target) && bare_value.empty(); }
};

struct Command {
  std::string name, help;
  std::vector<Option> options;
  std::function<int()> run;                  // gives the exit status
  std::vector<std::string>* rest = nullptr;  // if set, takes all from the first word that is not an option
};

}  // namespace cuwhy::cli
