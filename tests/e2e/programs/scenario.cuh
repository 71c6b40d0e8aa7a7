// A program made of scenarios: `program NAME` runs one correctly and prints "ok"; `program NAME faulty` makes its
// mistake. A comment "<- NAME KIND" marks each line on which that run must give a finding.
#pragma once

#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <vector>

inline bool faulty = false;

inline std::map<std::string, bool (*)()>& scenarios() {
  static std::map<std::string, bool (*)()> all;
  return all;
}

#define SCENARIO(name)                                                               \
  static bool scenario_##name();                                                     \
  static const bool has_##name = scenarios().emplace(#name, scenario_##name).second; \
  static bool scenario_##name()

// Device memory that holds 0, 1, 2, ...
template <class T>
class Counting {
 public:
  explicit Counting(size_t count) : count_(count) {
    std::vector<T> values(count);
    std::iota(values.begin(), values.end(), T{0});
    cudaMalloc(&data, count * sizeof(T));
    cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  }
  Counting(const Counting&) = delete;
  ~Counting() { cudaFree(data); }

  std::vector<T> values() const {
    std::vector<T> copy(count_);
    cudaMemcpy(copy.data(), data, count_ * sizeof(T), cudaMemcpyDeviceToHost);
    return copy;
  }
  T operator[](size_t index) const { return values()[index]; }

  T* data = nullptr;

 private:
  size_t count_;
};

inline int run_scenario(int argc, char** argv) {
  faulty = argc > 2;
  const bool right = scenarios().at(argv[1])();
  puts(right ? "ok" : "wrong result");
  return right || faulty ? 0 : 1;
}
