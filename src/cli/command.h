// A command as a table of its options. Only main.cpp knows the library that parses them.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace cuwhy::cli {

struct Option {
  std::string name;        // "--json", or a positional argument's name
  std::string value_name;  // "FILE"
  std::string help;
  std::variant<bool*, double*, std::string*, std::vector<std::string>*> target;
  bool required = false;
  std::vector<std::string> choices;
};

struct Command {
  std::string name, help;
  std::vector<Option> options;
  std::function<int()> run;                  // gives the exit status
  std::vector<std::string>* rest = nullptr;  // if set, takes all from the first word that is not an option
};

}  // namespace cuwhy::cli
