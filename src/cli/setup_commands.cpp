#include "cli/setup_commands.h"

#include <fmt/format.h>

#include <filesystem>
#include <memory>

#include "cli/output.h"
#include "cli/progress.h"
#include "doctor/doctor.h"
#include "explain/explain.h"
#include "inspect/render.h"

namespace cuwhy::cli {
namespace {

constexpr double kProbeSeconds = 30;

Result<image::Root> open_root(const std::string& folder) {
  if (folder.empty()) return image::Root();
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error))
    return failure(fmt::format("--sysroot {} is not a folder", folder));
  return image::Root(folder);
}

// The verdict comes before the findings.
int publish(const std::string& verdict, report::Report report, const Output& output,
            const nlohmann::ordered_json& extra) {
  output.apply_suppressions(report);
  return output.number_of(output.publish(report, {}, extra, verdict));
}

struct InspectOptions {
  std::vector<std::string> paths;
  std::string gpu, driver, sysroot;
  Output output;
};

// Without --gpu: this machine's GPU, or the one that the sysroot's files name.
std::optional<inspect::Platform> own_platform(const image::Root& root, const std::optional<target::Driver>& driver) {
  doctor::Setup setup(root);
  if (root.is_this_machine()) setup.ask_driver(kProbeSeconds);
  return driver && setup.gpu ? inspect::make_platform(*setup.gpu, driver, &root) : setup.platform();
}

int run_inspect(InspectOptions& options) {
  const auto root = open_root(options.sysroot);
  if (!root) return give_up(root.error());
  inspect::Inspection inspection;
  if (!options.driver.empty()) {
    const auto driver = target::find_driver(options.driver);
    if (!driver) return give_up(driver.error());
    inspection.driver = *driver;
  }
  if (options.gpu.empty()) {
    inspection.platform = own_platform(*root, inspection.driver);
  } else {
    const auto gpu = target::find_gpu(options.gpu);
    if (!gpu) return give_up(gpu.error());
    inspection.platform = inspect::make_platform(*gpu, inspection.driver, root->is_this_machine() ? nullptr : &*root);
  }
  if (const Result<void> ready = options.output.prepare(); !ready) return give_up(ready.error());
  {
    const Progress progress("reading binaries");
    inspection.collection = inspect::collect(options.paths, *root, doctor::environment("LD_LIBRARY_PATH"));
  }
  return publish(inspection.to_text(), inspection.report(), options.output, inspection.to_json());
}

struct DoctorOptions {
  std::string compare, sysroot;
  Output output;
  double seconds = kProbeSeconds;
};

std::string differences_text(const std::vector<doctor::Difference>& differences, const std::string& other) {
  if (differences.empty()) return fmt::format("Nothing differs from {}.\n", other);
  std::string text = fmt::format("What differs from {}:\n", other);
  const auto shown = [](const std::string& value) { return value.empty() ? "(none)" : report::printable(value); };
  for (const auto& [key, here, there] : differences) {
    text += fmt::format("  {}\n    here:  {}\n    there: {}\n", report::printable(key), shown(here), shown(there));
  }
  return text;
}

int run_doctor(DoctorOptions& options) {
  const auto root = open_root(options.sysroot);
  if (!root) return give_up(root.error());
  if (!(options.seconds > 0)) return give_up("--timeout must be more than 0 seconds");
  const auto other = options.compare.empty() ? doctor::Description{} : doctor::load_description(options.compare);
  if (!other) return give_up(other.error());
  if (const Result<void> ready = options.output.prepare(); !ready) return give_up(ready.error());

  const doctor::Diagnosis diagnosis = doctor::examine(*root, options.seconds);
  nlohmann::ordered_json extra = {{"summary", {{"gpu", diagnosis.has_gpu}, {"verdict", diagnosis.verdict}}},
                                  {"machine", to_json(diagnosis.description)}};
  std::string details = to_text(diagnosis.description);
  if (!options.compare.empty()) {
    const std::vector<doctor::Difference> differences = compare(diagnosis.description, *other);
    details = differences_text(differences, report::printable(options.compare));
    extra["differences"] = nlohmann::ordered_json::array();
    for (const auto& [key, here, there] : differences)
      extra["differences"].push_back({{"fact", key}, {"here", here}, {"there", there}});
  }
  return publish(fmt::format("{}\n\n{}\n", diagnosis.verdict, details), diagnosis.report, options.output, extra);
}

// A message may come as several words.
int run_explain(const std::vector<std::string>& words) {
  auto text = words.empty() ? explain::list_kinds() : explain::explain(fmt::format("{}", fmt::join(words, " ")));
  if (!text && words.size() > 1)
    text = explain::explain_call(words[0], fmt::format("{}", fmt::join(words.begin() + 1, words.end(), " ")));
  if (!text)
    return give_up(text.error(), "`cuwhy explain` lists the kinds; a status goes by its name, number or message");
  fmt::print("{}", *text);
  return 0;
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  return {
      "inspect", "Say whether a program and its libraries carry code for a GPU",
      options->output.options_after(
          {{"paths", "PATH", "Programs, libraries, archives, objects, fat binaries, cubins, wheels or folders",
            &options->paths, true},
           {"--gpu", "NAME", "Such as orin, h100 or sm_87; by default this machine's, or a table of all",
            &options->gpu},
           {"--driver", "VERSION", "The driver's version (550) or its CUDA release (12.4)", &options->driver},
           {"--sysroot", "FOLDER", "Look for libraries in this copy of another machine's files", &options->sysroot}}),
      [options] { return run_inspect(*options); }};
}

Command doctor_command() {
  const auto options = std::make_shared<DoctorOptions>();
  return {
      "doctor", "Say whether this machine's CUDA set-up is sound",
      options->output.options_after(
          {{"--compare", "OTHER.json", "List what differs from the machine that wrote this report", &options->compare},
           {"--timeout", "SECONDS", "The time limit for each thing that is tried; 30 by default", &options->seconds},
           {"--sysroot", "FOLDER", "Examine this copy of another machine's files, and try nothing",
            &options->sysroot}}),
      [options] { return run_doctor(*options); }};
}

Command explain_command() {
  const auto words = std::make_shared<std::vector<std::string>>();
  return {"explain",
          "Explain a kind of finding, or a status of CUDA, cuBLAS, cuDNN or nvJPEG",
          {{"code", "[FUNCTION] CODE", "Such as out-of-bounds, 700, cudaErrorInvalidValue, or `nvjpegEncodeImage 6`",
            words.get()}},
          [words] { return run_explain(*words); }};
}

}  // namespace cuwhy::cli
