#include "cli/check.h"

#include <fmt/core.h>

#include <memory>

#include "cli/output.h"
#include "cli/progress.h"
#include "image/contents.h"
#include "image/ptx_inside.h"
#include "ptx/validate/check.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::cli {
namespace {

struct Options {
  std::vector<std::string> paths;
  std::string gpu, driver;
  Output output;
};

class Checker {
 public:
  explicit Checker(ptx::Destination destination) : destination_(std::move(destination)) {}

  void check_all(const std::vector<std::string>& paths) {
    Progress progress("checking", paths.size());
    for (const std::string& path : paths) {
      check_path(path);
      progress.step();
    }
  }

  report::Report report;
  size_t modules = 0;

 private:
  void check_path(const std::string& path) {
    const bool is_input = path == "-";
    if (const Result<MappedFile> mapped = is_input ? failure("") : MappedFile::open(path))
      return check_bytes(mapped->bytes(), path);
    // A pipe cannot be mapped.
    const Result<std::string> bytes = read_file(is_input ? "/dev/stdin" : path);
    if (!bytes) return report.obstacles.push_back({bytes.error()});
    check_bytes(*bytes, is_input ? "<stdin>" : path);
  }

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

int check(Options& options) {
  const Result<ptx::Destination> destination = ptx::find_destination(options.gpu, options.driver);
  if (!destination) return give_up(destination.error());
  if (const Result<void> ready = options.output.prepare(); !ready) return give_up(ready.error());
  Checker checker(*destination);
  checker.check_all(options.paths);
  options.output.apply_suppressions(checker.report);
  std::vector<std::string> closing;
  if (checker.modules != 0)
    closing.push_back(fmt::format("{} in {}", tally(checker.report), counted(checker.modules, "PTX module")));
  return options.output.number_of(
      options.output.publish(checker.report, closing, {{"summary", {{"modules", checker.modules}}}}));
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<Options>();
  return {
      "check", "Find every mistake in PTX files, and whether a GPU and driver would load them",
      options->output.options_after(
          {{"files", "FILE", "PTX files, or programs, libraries and fat binaries that hold PTX; - for standard input",
            &options->paths, true},
           {"--gpu", "NAME", "The GPU that must load it: h100, orin, sm_87", &options->gpu},
           {"--driver", "VERSION", "The driver that must load it: 550, 535.104.05, or a CUDA release such as 12.4",
            &options->driver}}),
      [options] { return check(*options); }};
}

}  // namespace cuwhy::cli
