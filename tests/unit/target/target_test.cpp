#include <gmock/gmock.h>

#include <sstream>

#include "explain/explain.h"
#include "explain/tables.h"
#include "support/files.h"
#include "support/text.h"
#include "target/arch.h"
#include "target/drivers.h"
#include "target/jetson.h"
#include "target/statuses.h"

namespace cuwhy::target {
namespace {

using testing::HasSubstr;

constexpr Api kApis[] = {Api::driver, Api::runtime, Api::cublas, Api::cudnn, Api::nvjpeg};

TEST(Gpus, AreFoundByNameOrCapability) {
  EXPECT_EQ(find_gpu("RTX 4090")->sm, 89U);
  EXPECT_EQ(find_gpu("sm_87")->name, "orin");
  EXPECT_EQ(find_gpu("sm_90a")->name, "h100");
  EXPECT_THAT(find_gpu("sm_1").error(), HasSubstr("xavier"));
}

TEST(Gpus, AnUnknownCapabilityTakesTheLimitsOfTheNearestOlderOne) {
  const Gpu future = gpu_with_capability(88);
  EXPECT_EQ(future.sm, 88U);
  EXPECT_EQ(future.threads_per_sm, 1536U);
  EXPECT_FALSE(future.tegra);
}

TEST(Arch, PtxCompilesForLaterGpusUnlessItHasASuffix) {
  const auto compiles = [](const char* arch, uint32_t sm) {
    return compiles_for(*parse_arch(arch), gpu_with_capability(sm));
  };
  EXPECT_TRUE(compiles("compute_90", 120));
  EXPECT_FALSE(compiles("compute_90", 89));
  EXPECT_FALSE(compiles("compute_90a", 100));
  EXPECT_TRUE(compiles("compute_100f", 103));
  EXPECT_FALSE(compiles("compute_100f", 110));
  EXPECT_TRUE(compiles("compute_101a", 110));
  EXPECT_FALSE(parse_arch("sm_90b"));
}

TEST(Drivers, AreFoundByVersionOrRelease) {
  EXPECT_EQ(find_driver("535.104.05")->ptx, 82U);
  EXPECT_EQ(find_driver("r540")->cuda, 12020U);
  EXPECT_EQ(find_driver("12.4")->branch, 550U);
  EXPECT_EQ(first_driver_for_ptx(85)->branch, 555U);
  EXPECT_EQ(first_driver_for_ptx(99), nullptr);
  for (const char* wrong : {"", "12.", "11.9", "-1", "99999999999", "550x"}) EXPECT_FALSE(find_driver(wrong)) << wrong;
}

TEST(Jetson, TheReleaseFileGivesTheJetPack) {
  EXPECT_EQ(jetpack_of_release("# R36 (release), REVISION: 3.0, GCID: 1")->cuda, 12020U);
  EXPECT_EQ(jetpack_of_release("# R36 (release), REVISION: 4.3, GCID: 1")->cuda, 12060U);
  EXPECT_EQ(jetpack_of_release("nothing"), nullptr);
}

TEST(Statuses, AgreeWithTheToolkitsHeaders) {
  for (const auto& [api, header] : {std::pair(Api::driver, "/cuda.h"), std::pair(Api::runtime, "/driver_types.h")}) {
    const std::string text = read_file(std::string(CUWHY_CUDA_INCLUDE) + header).value();
    size_t agreed = 0;
    for (const std::string_view line : split(text, '\n')) {
      std::string name, equals;
      int number = -1;
      std::istringstream(std::string(line)) >> name >> equals >> number;
      const Status* status = find_status(api, number);
      agreed += equals == "=" && status && status->name == name;
    }
    EXPECT_EQ(agreed, statuses(api).size()) << header;
  }
}

TEST(Explain, EveryStatusHasItsUsualCauses) {
  for (const Api api : kApis) {
    for (const Status& status : statuses(api))
      EXPECT_THAT(explain::explain(status.name).value(), HasSubstr("Usual causes:"));
  }
}

TEST(Explain, ItsTablesNameOnlyStatusesThatExist) {
  const auto check = [](std::string_view list) {
    for (const std::string_view name : split(list, ' '))
      EXPECT_TRUE(name.ends_with('*') || explain::explain(name)) << name;
  };
  for (const explain::UsualCauses& row : explain::usual_causes()) check(row.statuses);
  for (const explain::CallNote& row : explain::call_notes()) check(row.statuses);
}

}  // namespace
}  // namespace cuwhy::target
