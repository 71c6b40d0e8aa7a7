// Which launches are checked: compute-sanitizer's kernel filters, and its launch skip and count.
#pragma once

#include <regex.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "support/result.h"

namespace cuwhy::facts {

struct FilterOptions {
  std::vector<std::string> wanted, excluded;  // "kns=blur,kne=_Z4fillPf", "regex=^a.*b", or a name with wildcards
  uint64_t skip = 0, count = 0;

  // For the environment; empty if every launch is checked.
  std::string encode() const;
  static FilterOptions decode(std::string_view text);
};

class Filter {
 public:
  static Result<std::unique_ptr<Filter>> compile(const FilterOptions& options);

  // Counts a launch of the kernel with this symbol. Gives why it is not to be checked, or null.
  const char* why_passed_over(const std::string& symbol);

 private:
  struct Pattern {
    enum class Kind { whole, part, expression, wildcards } kind;
    std::string text;
    std::shared_ptr<regex_t> expression;

    bool matches(const std::string& symbol) const;
  };
  static Result<void> add(const std::string& option, std::vector<Pattern>& patterns);

  std::vector<Pattern> wanted_, excluded_;
  uint64_t skip_ = 0, count_ = 0;
  std::mutex mutex_;
  std::map<std::string, bool> is_chosen_;
  uint64_t launches_ = 0;
};

// The same, for the filter of the run that this process is in.
const char* why_passed_over(const std::string& symbol);

}  // namespace cuwhy::facts
