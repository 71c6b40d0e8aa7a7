#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "support/files.h"

namespace cuwhy::image {

// A file that is removed at the end of the test.
struct Built {
  std::string path;
  ~Built() { unlink(path.c_str()); }
  std::string bytes() const { return read_file(path).value(); }
};

// Runs nvcc in the folder of the tests' sources.
inline Built nvcc(const std::string& arguments, const std::string& suffix = "") {
  static int serial = 0;
  std::string path = fmt::format("{}cuwhy-image-{}-{}{}", testing::TempDir(), getpid(), serial++, suffix);
  const std::string command = fmt::format("cd '{}' && '{}' {} -o '{}'", CUWHY_TEST_DATA, CUWHY_NVCC, arguments, path);
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  return {std::move(path)};
}

}  // namespace cuwhy::image
