#pragma once

#include <string>
#include <string_view>

namespace cuwhy::ptx {

// Finds, among the words that it is offered, the one that was most likely meant.
class NearestWord {
 public:
  explicit NearestWord(std::string_view written);
  void offer(std::string_view word);

  // Empty if none is close.
  const std::string& word() const { return best_; }
  // "did you mean `word`?", or empty.
  std::string help() const;

 private:
  std::string_view written_;
  std::string best_;
  size_t best_distance_;
};

}  // namespace cuwhy::ptx
