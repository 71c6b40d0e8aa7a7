// The user's source files, read when a finding needs them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/report.h"

namespace cuwhy::causes {

// "scale" for "ns::scale<float>".
std::string base_name(std::string_view function);

bool is_word_character(char byte);

struct Declaration {
  struct Parameter {
    std::string name, type;  // empty where it has none, or where the source leaves it open
  };
  std::vector<Parameter> parameters;
  std::string source;  // the whole file, without comments
};

class Sources {
 public:
  // Empty if the file or the line is not there.
  std::string line_at(const report::Place& place);

  // Of the kernel with `count` parameters that is defined at or near `place`, or anywhere in a file without a line. It
  // has no parameters if it is not found there.
  Declaration declaration(const report::Place& place, const std::string& kernel, size_t count);
  std::vector<std::string> parameter_names(const report::Place& place, const std::string& kernel, size_t count);

 private:
  const std::vector<std::string>& lines_of(const std::string& path);
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace cuwhy::causes
