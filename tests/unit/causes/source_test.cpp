#include "causes/source.h"

#include <gmock/gmock.h>

#include "support/files.h"

namespace cuwhy::causes {
namespace {

using testing::ElementsAre;

std::vector<std::string> names_in(const std::string& text, uint32_t line, size_t count) {
  const std::string path = testing::TempDir() + "cuwhy-source-test-" + std::to_string(getpid());
  EXPECT_TRUE(write_file(path, text));
  std::vector<std::string> names = Sources().parameter_names({path, line}, "ns::scale<float>", count);
  std::remove(path.c_str());
  return names;
}

TEST(ParameterNames, SurviveEveryDeclarator) {
  EXPECT_THAT(names_in("__global__ void scale(const T *__restrict__ in, float rows[][4], Pair<int, 2> pair, int,\n"
                       "                      float (*grid)[4], void (*f)(int, int), int n = 3) {",
                       1, 7),
              ElementsAre("in", "rows", "pair", "", "grid", "f", "n"));
}

TEST(ParameterNames, IgnoreCommentsAndLookAlikes) {
  EXPECT_THAT(
      names_in("void rescale(int wrong);\n__global__ void\nscale( // scale(a, b)\n  int* /* x, */ right)\n{", 5, 1),
      ElementsAre("right"));
}

TEST(ParameterNames, AreTheSameAsWindowsSavesThem) {
  EXPECT_THAT(names_in("\xEF\xBB\xBF__global__ void scale(int* a,\r\n\tint* b\r\n) {\r\n", 1, 2),
              ElementsAre("a", "b"));
}

TEST(ParameterNames, AreNotGuessedWhereTheCountDiffers) {
  EXPECT_THAT(names_in("template <class... A> __global__ void scale(A... all) {", 1, 2), ElementsAre());
}

}  // namespace
}  // namespace cuwhy::causes
