// The work that is known to come before some point. Work is numbered from 1 as the program submits it.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>

namespace cuwhy::checker {

// Only the latest work is told apart, so this has one size however many streams there are. The rest counts as past.
class Past {
 public:
  static constexpr uint64_t window = 256;

  static Past all_up_to(uint64_t serial) { return {serial, ~Ages()}; }
  Past() = default;

  bool has(uint64_t serial) const {
    return serial <= newest_ && (newest_ - serial >= window || ages_[newest_ - serial]);
  }
  void add(uint64_t serial) { join({serial, Ages(1)}); }
  void join(const Past& other) {
    const uint64_t newest = std::max(newest_, other.newest_);
    ages_ = ages_ << (newest - newest_) | other.ages_ << (newest - other.newest_);
    newest_ = newest;
    hidden_wait = std::max(hidden_wait, other.hidden_wait);
  }

  // The latest of it that may wait for something which we cannot see; or 0.
  uint64_t hidden_wait = 0;

 private:
  using Ages = std::bitset<window>;
  Past(uint64_t newest, Ages ages) : newest_(newest), ages_(ages) {}

  uint64_t newest_ = 0;
  Ages ages_;
};

}  // namespace cuwhy::checker
