#include "image/device_code.h"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <link.h>
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "image/elf.h"
#include "image/fatbin.h"
#include "image/ptx_inside.h"
#include "nvcc.h"

namespace cuwhy::image {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using Kind = DeviceCode::Kind;

DeviceCode code_for(const std::string& image, uint32_t sm) {
  return device_code(image, target::gpu_with_capability(sm)).value();
}

// sm_80 comes from compute_75, whose PTX is there; sm_90 comes from compute_90, whose PTX is not.
const std::string& mixed_fatbin() {
  static const std::string bytes =
      nvcc("-fatbin scale.cu -gencode arch=compute_75,code=[sm_80,compute_75] -gencode arch=compute_90,code=sm_90")
          .bytes();
  return bytes;
}

// The wrapper that a shared library linked with -rdc would register.
DeviceCode linked_code_for(const Built& library, uint32_t sm) {
  link_map* loaded = nullptr;
  dlinfo(dlopen(library.path.c_str(), RTLD_NOW), RTLD_DI_LINKMAP, &loaded);
  const std::string bytes = library.bytes();
  const Elf64_Shdr section = Elf::parse(bytes)->find_section(".nvFatBinSegment")->header;
  for (uint64_t at = 0; at < section.sh_size; at += 24) {
    const auto* wrapper = reinterpret_cast<const uint32_t*>(loaded->l_addr + section.sh_addr + at);
    EXPECT_TRUE(is_wrapper(wrapper));
    if (wrapper[1] == 2) return device_code_in_memory(wrapper, target::gpu_with_capability(sm)).value();
  }
  ADD_FAILURE() << "no linked wrapper";
  return {};
}

TEST(DeviceCode, PtxCountsOnlyAsTheSourceOfThePickedCubinOrAsWhatIsCompiled) {
  EXPECT_THAT(code_for(mixed_fatbin(), 86).units, ElementsAre(HasSubstr(".target sm_75")));
  EXPECT_EQ(code_for(mixed_fatbin(), 90).kind, Kind::machine_only);
  EXPECT_EQ(code_for(mixed_fatbin(), 120).kind, Kind::ptx);
  EXPECT_EQ(code_for(mixed_fatbin(), 70).kind, Kind::none);
  EXPECT_EQ(code_for(mixed_fatbin(), 70).carried, "sm_80, sm_90, compute_75");
}

TEST(DeviceCode, ForcedJitIgnoresMachineCode) {
  setenv("CUDA_FORCE_PTX_JIT", "1", 1);
  EXPECT_EQ(code_for(mixed_fatbin(), 90).kind, Kind::ptx);
  unsetenv("CUDA_FORCE_PTX_JIT");
}

TEST(DeviceCode, EachCompressionGivesTheSamePtx) {
  const auto built = [](const char* mode) {
    return code_for(nvcc(fmt::format("-fatbin -arch=sm_90a scale.cu --compress-mode={}", mode)).bytes(), 90).units;
  };
  const std::vector<std::string> plain = built("none");
  EXPECT_THAT(plain, ElementsAre(HasSubstr(".target sm_90a")));
  EXPECT_EQ(built("speed"), plain);
  EXPECT_EQ(built("size"), plain);
}

TEST(DeviceCode, ACubinHoldsItsPtxOnlyWithLineInformation) {
  const std::string plain = nvcc("-cubin -arch=sm_80 scale.cu").bytes();
  EXPECT_EQ(code_for(plain, 86).kind, Kind::machine_only);
  EXPECT_EQ(code_for(plain, 87).kind, Kind::none);
  const std::string packed =
      nvcc("-fatbin -lineinfo -gencode arch=compute_80,code=sm_80 --compress-mode=size scale.cu").bytes();
  EXPECT_THAT(code_for(packed, 80).units, ElementsAre(HasSubstr(".entry scale(")));
}

TEST(DeviceCode, PtxFromACubinGetsItsSourceLinesBack) {
  const std::string text = code_for(nvcc("-cubin -lineinfo -arch=sm_90 scale.cu").bytes(), 90).units.at(0);
  EXPECT_THAT(text, ContainsRegex(R"(\.loc 1 1 0, function_name \S+ inlined_at 1 4 0\s+(cvta[^;]*;\s+)?ld\.global)"));
  EXPECT_THAT(text, ContainsRegex(R"(\.loc 1 5 0\s+([a-z][^;]*;\s+)*st\.global)"));
  EXPECT_THAT(text, ContainsRegex(R"(\.loc 1 9 0\s+([a-z][^;]*;\s+)*st\.global)"));
  EXPECT_THAT(text, HasSubstr(".file 1 \"" CUWHY_TEST_DATA "/scale.cu\""));
  const Built restored = {testing::TempDir() + "cuwhy-restored-" + std::to_string(getpid()) + ".ptx"};
  ASSERT_TRUE(write_file(restored.path, text));
  EXPECT_FALSE(nvcc("-cubin -lineinfo -arch=sm_90 " + restored.path).bytes().empty());
}

TEST(DeviceCode, PtxTextIsTakenIfItsTargetSuits) {
  const std::string text = "// .target sm_10\n.version 8.0 /* .target sm_20 */\n.target sm_90a, debug\n";
  EXPECT_THAT(code_for(text, 90).units, ElementsAre(text));
  EXPECT_EQ(code_for(text, 100).kind, Kind::none);
  EXPECT_THAT(device_code("kernel.ptx", {}).error(), HasSubstr("not a fat binary"));
}

TEST(DeviceCode, ALinkedProgramGivesItsUnitsWithoutTheDeviceRuntime) {
  const Built library = nvcc("-shared -Xcompiler -fPIC -rdc=true -arch=compute_80 caller.cu callee.cu");
  for (const uint32_t sm : {80, 121}) {
    EXPECT_THAT(linked_code_for(library, sm).units,
                UnorderedElementsAre(HasSubstr(".entry caller"), HasSubstr("mul.lo.s32")));
  }
  EXPECT_EQ(linked_code_for(library, 75).kind, Kind::none);
}

TEST(DeviceCode, AUnitWithoutPtxMattersOnlyIfItIsNeeded) {
  const Built callee = nvcc("-dc -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 callee.cu", ".o");
  const Built needing = nvcc("-shared -Xcompiler -fPIC -rdc=true -arch=sm_80 caller.cu " + callee.path);
  EXPECT_EQ(linked_code_for(needing, 80).kind, Kind::machine_only);
  EXPECT_EQ(linked_code_for(needing, 90).kind, Kind::none);
  const Built not_needing = nvcc("-shared -Xcompiler -fPIC -rdc=true -arch=sm_80 scale.cu " + callee.path);
  EXPECT_THAT(linked_code_for(not_needing, 80).units, ElementsAre(HasSubstr(".entry scale")));
}

TEST(DeviceCode, AnImageCutShortByUnreadableMemoryIsAnError) {
  char* pages = static_cast<char*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + 4096, 4096, PROT_NONE);
  std::memcpy(pages, mixed_fatbin().data(), 4096);
  const target::Gpu gpu = target::gpu_with_capability(80);
  EXPECT_THAT(device_code_in_memory(pages, gpu).error(), HasSubstr("cut short"));
  EXPECT_THAT(device_code_in_memory(pages + 4096, gpu).error(), HasSubstr("not readable"));
  EXPECT_FALSE(is_wrapper(nullptr));
  EXPECT_EQ(device_code_in_memory(mixed_fatbin().data(), gpu)->kind, Kind::ptx);
  munmap(pages, 8192);
}

TEST(DeviceCode, EveryTruncationIsAnError) {
  for (size_t size = 0; size < mixed_fatbin().size(); size += 7) {
    EXPECT_FALSE(device_code(mixed_fatbin().substr(0, size), target::gpu_with_capability(80))) << size;
  }
}

TEST(DeviceCode, DamageGivesCodeOrAReason) {
  const std::string sound = nvcc("-fatbin -lineinfo -gencode arch=compute_90,code=sm_90 scale.cu").bytes();
  std::mt19937 random(1);
  size_t refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = sound;
    for (int hits = 0; hits < 8; ++hits) damaged[random() % damaged.size()] = static_cast<char>(random());
    const auto code = device_code(damaged, target::gpu_with_capability(90));
    refused += !code;
    EXPECT_TRUE(code ? code->units.empty() == (code->kind != Kind::ptx) : !code.error().empty()) << round;
  }
  EXPECT_GT(refused, 0U);
}

TEST(DeviceCode, ALyingUnpackedSizeIsAnError) {
  Entry entry = *pick(parse_fatbin(mixed_fatbin()).value(), {target::gpu_with_capability(75)});
  std::string buffer;
  entry.size += 1;
  EXPECT_THAT(unpack(entry, buffer).error(), HasSubstr("does not unpack"));
  entry.size = uint64_t{1} << 40;
  EXPECT_THAT(unpack(entry, buffer).error(), HasSubstr("over the limit"));
}

TEST(PtxInside, FindsEachUnitOfAnArchive) {
  std::vector<std::string> texts;
  const auto done = for_each_ptx(nvcc("-lib -rdc=true -arch=sm_80 caller.cu callee.cu").bytes(),
                                 [&](const Entry&, std::string_view text) { texts.emplace_back(text); });
  EXPECT_TRUE(done);
  EXPECT_THAT(texts, ElementsAre(HasSubstr(".entry caller"), HasSubstr("mul.lo.s32")));
}

}  // namespace
}  // namespace cuwhy::image
