#include "cli/check.h"

#include <fmt/core.h>

#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "image/contents.h"
#include "image/ptx_inside.h"
#include "ptx/validate/check.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::cli {
namespace {

struct Options {
  std::vector<std::string> paths;
  std::string gpu, driver, json;
};

class Checker {
 public:
  explicit Checker(ptx::Destination destination) : destination_(std::move(destination)) {}

  void check_path(const std::string& path) {
    const bool is_input = path == "-";
    if (const Result<MappedFile> mapped = is_input ? failure("") : MappedFile::open(path))
      return check_bytes(mapped->bytes(), path);
    // A pipe cannot be mapped.
    const Result<std::string> bytes = read_file(is_input ? "/dev/stdin" : path);
    if (!bytes) return report.obstacles.push_back({bytes.error()});
    check_bytes(*bytes, is_input ? "<stdin>" : path);
  }

  report::Report report;
  size_t modules = 0;

 private:
  void check_bytes(std::string_view bytes, const std::string& name) {
    if (image::is_binary(bytes)) return check_binary(bytes, name);
    ++modules;
    ptx::check(bytes, name, destination_, report);
  }

  void check_binary(std::string_view bytes, const std::string& name) {
    // A binary holds PTX for several GPUs on purpose; whether one of them fits is a question for `inspect`.
    size_t number = 0;
    const Result<void> read = image::for_each_ptx(bytes, [&](const image::Entry& entry, std::string_view text) {
      ++number;
      const bool is_for_gpu = !destination_.gpu || target::compiles_for(entry.arch, *destination_.gpu);
      const bool is_compiled_by_driver = entry.kind == image::Entry::Kind::ptx && is_for_gpu;
      ptx::check(text, fmt::format("{}#{}.{}.ptx", name, number, target::compute_name(entry.arch)),
                 is_compiled_by_driver ? destination_ : ptx::Destination(), report);
    });
    modules += number;
    if (!read) {
      report.obstacles.push_back({fmt::format("{} is damaged: {}", name, read.error())});
    } else if (number == 0) {
      report.obstacles.push_back({name + " holds no PTX", "`cuwhy inspect` lists what it does hold"});
    }
  }

  const ptx::Destination destination_;
};

int check(const Options& options) {
  const Result<ptx::Destination> destination = ptx::find_destination(options.gpu, options.driver);
  if (!destination) return give_up(destination.error());
  Checker checker(*destination);
  for (const std::string& path : options.paths) checker.check_path(path);
  std::string text = to_text(checker.report);
  if (checker.modules)
    text += fmt::format("cuwhy: {} in {}\n", tally(checker.report), counted(checker.modules, "PTX module"));
  std::fputs(text.c_str(), stderr);
  return save_json(options.json, checker.report, {{"summary", {{"modules", checker.modules}}}});
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<Options>();
  return {"check",
          "Find every mistake in PTX files, and whether a GPU and driver would load them",
          {{"files", "FILE", "PTX files, or programs, libraries and fat binaries that hold PTX; - for standard input",
            &options->paths, true},
           {"--gpu", "NAME", "The GPU that must load it: h100, orin, sm_87", &options->gpu},
           {"--driver", "VERSION", "The driver that must load it: 550, 535.104.05, or a CUDA release such as 12.4",
            &options->driver},
           {"--json", "FILE", "Also write the report as JSON", &options->json}},
          [options] { return check(*options); }};
}

}  // namespace cuwhy::cli
