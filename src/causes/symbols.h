// From an address in a host binary to functions and lines.
#pragma once

#include <map>
#include <memory>

#include "facts/facts.h"
#include "report/report.h"

namespace cuwhy::causes {

class Symbols {
 public:
  Symbols();
  ~Symbols();

  // The place itself, then the calls that it was inlined into. Never empty.
  const std::vector<report::Place>& places_of(const facts::Frame& frame);

  std::optional<facts::Array> variable_left_by(const facts::LocalBuffer& buffer);

 private:
  class Binary;
  const Binary& binary_at(const std::string& path);
  std::map<std::string, std::unique_ptr<Binary>> binaries_;
  std::map<std::pair<std::string, uint64_t>, std::vector<report::Place>> known_;
};

}  // namespace cuwhy::causes
