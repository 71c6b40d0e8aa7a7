// The run's private folder: the links through which the program finds our libraries, and the facts that it leaves.
#pragma once

#include <vector>

#include "run/device.h"

namespace cuwhy::run {

struct Counts {
  uint64_t cuda_starts = 0, launches = 0, unchecked_launches = 0, lost_facts = 0, stalls = 0;
};

class Folder {
 public:
  // Throws if it cannot be made.
  explicit Folder(const Device& device);
  Folder(const Folder&) = delete;
  ~Folder();

  const std::string& path() const { return path_; }

  // "NAME=value", for the program and all its children.
  std::vector<std::string> environment(const std::string& checks, const std::string& filter) const;

  // Whether a process that has started CUDA is still alive.
  bool is_in_use() const;

  Counts counts() const;

 private:
  void fill(const std::string& parent);
  void remove() const;
  std::string file(const char* name) const { return path_ + "/" + name; }

  Device device_;
  std::string path_;
};

}  // namespace cuwhy::run
