// The user's source files, read when a finding needs them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/report.h"

namespace cuwhy::causes {

// "scale" for "ns::scale<float>".
std::string base_name(std::string_view function);

class Sources {
 public:
  // Empty if the file or the line is not there.
  std::string line_at(const report::Place& place);

  // The names of the `count` parameters of the kernel that is defined at or near `place`; an unnamed one's is empty.
  // Nothing if its declaration is not found there.
  std::vector<std::string> parameter_names(const report::Place& place, const std::string& kernel, size_t count);

 private:
  const std::vector<std::string>& lines_of(const std::string& path);
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace cuwhy::causes
