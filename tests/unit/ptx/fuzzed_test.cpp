#include <gtest/gtest.h>

#include <filesystem>

#include "support/files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

TEST(Fuzzed, WhatOnceFailedNowPasses) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(CUWHY_TEST_DATA "/fuzzed")) {
    const std::string bytes = cuwhy::read_file(entry.path()).value();
    EXPECT_EQ(LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()), 0);
    ++count;
  }
  EXPECT_GT(count, 0);
}
