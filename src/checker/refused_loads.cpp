#include "checker/refused_loads.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "checker/call.h"
#include "checker/images.h"
#include "image/bytes.h"
#include "image/contents.h"
#include "image/device_code.h"
#include "image/memory.h"
#include "ptx/validate/check.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using image::JitOptions;

constexpr size_t most_errors_shown = 10;
constexpr size_t widest_line_shown = 160;

// The text that the driver sees. UTF-16 is full of NULs, and is taken to its own end.
std::string_view text_at(const void* address) {
  const std::string_view memory = image::readable_from(address);
  const bool is_wide =
      memory.starts_with("\xff\xfe") || (memory.size() > 3 && memory[0] && !memory[1] && memory[2] && !memory[3]);
  if (!is_wide) return image::string_at(memory);
  size_t length = 0;
  while (length + 1 < memory.size() && (memory[length] || memory[length + 1])) length += 2;
  return memory.substr(0, length);
}

// Nothing if the load is not of text.
std::optional<std::string> text_of(const Load& load) {
  if (load.path) {
    const Result<MappedFile> file = MappedFile::open(load.path);
    return file && !image::is_binary(file->bytes()) ? std::optional<std::string>(file->bytes()) : std::nullopt;
  }
  if (!load.image) return load.unit.empty() ? std::nullopt : std::optional<std::string>(image::string_at(load.unit));
  const std::string_view memory = image::readable_from(load.image);
  if (memory.empty() || image::is_wrapper(load.image) || image::is_binary(memory)) return std::nullopt;
  return std::string(text_at(load.image));
}

std::vector<report::Finding> errors_in(std::string_view text) {
  int cuda = 0;
  DRIVER(cuDriverGetVersion)(&cuda);
  return ptx::errors_in(text, {this_gpu(), target::driver_for_cuda(cuda)});
}

bool is_path(const std::string& text) {
  if (text.find('\n') != std::string::npos || text.find(".version") != std::string::npos) return false;
  return text.ends_with(".ptx") || text.ends_with(".cubin") || text.ends_with(".fatbin") ||
         access(text.c_str(), F_OK) == 0;
}

// How many bytes of something else follow a whole module, as they do when the text has no NUL of its own.
size_t bytes_past_the_module(std::string_view text, const report::Place& first_error) {
  size_t start = 0;
  for (uint32_t line = 1; line < first_error.line; line++) start = text.find('\n', start) + 1;
  const size_t end = std::min(text.size(), start + first_error.column - 1);
  const std::string_view module = text.substr(0, end), rest = text.substr(end);
  const size_t last = module.find_last_not_of(" \t\r\n");
  if (last == std::string_view::npos || module[last] != '}' || rest.find_first_of(";}\n") != std::string_view::npos)
    return 0;
  return errors_in(module).empty() ? rest.size() : 0;
}

void add_errors(facts::CallFault& fault, const std::vector<report::Finding>& errors, const char* path) {
  const report::Finding& first = errors.front();
  fault.message += fmt::format(": line {}: {}", first.place.line, first.message);
  fault.help = first.help;
  fault.inner = {path ? path : "<PTX>", first.place.line, first.place.column};
  for (const report::Finding& error : std::span(errors).first(std::min(errors.size(), most_errors_shown))) {
    if (&error != &first) fault.notes.push_back(fmt::format("line {}: {}", error.place.line, error.message));
    std::string_view line = error.source_line;
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    fault.notes.push_back(
        fmt::format("  {}:{} | {}", error.place.line, error.place.column, line.substr(0, widest_line_shown)));
    for (const std::string& note : error.notes) fault.notes.push_back("  " + note);
    if (&error != &first && !error.help.empty()) fault.notes.push_back("  help: " + error.help);
  }
  if (errors.size() > most_errors_shown)
    fault.notes.push_back(
        fmt::format("and {} more; save the text and run `cuwhy check` on it", errors.size() - most_errors_shown));
}

// For what only a compiler or a linker finds, such as an .extern that nothing defines.
void add_drivers_log(facts::CallFault& fault, const std::string& text) {
  std::array<char, 2048> log = {};
  std::array names = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  if (DRIVER(cuModuleLoadDataEx)(&module, text.c_str(), names.size(), names.data(), values.data()) == CUDA_SUCCESS) {
    DRIVER(cuModuleUnload)(module);
    fault.message += ", which loads without these JIT options";
    return;
  }
  fault.message += ", though `cuwhy check` finds no mistake in it";
  for (const std::string_view line : split(log.data(), '\n'))
    if (!line.empty()) fault.notes.push_back("the driver says: " + std::string(line));
}

bool is_about_text(CUresult status) {
  return status == CUDA_ERROR_INVALID_PTX || status == CUDA_ERROR_INVALID_IMAGE ||
         status == CUDA_ERROR_INVALID_SOURCE || status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
         status == CUDA_ERROR_NO_BINARY_FOR_GPU;
}

void explain_text(facts::CallFault& fault, const std::string& text, const Load& load) {
  if (!load.path && is_path(text)) {
    fault.message = fmt::format("{} takes PTX text, but was given the path `{}`", fault.call.api, text);
    fault.help = "read the file and pass what it holds, or call cuModuleLoad";
    return;
  }
  const std::vector<report::Finding> errors = errors_in(text);
  if (errors.empty()) return add_drivers_log(fault, text);
  if (const size_t extra = load.image ? bytes_past_the_module(text, errors.front().place) : 0) {
    fault.message += fmt::format(": it lacks its closing NUL, so the driver read on through {} of other memory",
                                 counted(extra, "byte"));
    fault.help = "allocate one byte more than the text, and set it to 0";
    return;
  }
  add_errors(fault, errors, load.path);
}

void explain(CUresult status, const std::string& text, const Load& load,
             const std::optional<JitOptions::Fault>& bad_option) {
  const Call call = this_call();
  if (call.is_vendors()) return;
  facts::CallFault fault = {
      .kind = "invalid-ptx", .message = fmt::format("{} refused the PTX", call.api), .call = call.as_fact()};
  if (status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_NOT_INITIALIZED) {
    fault.message = fmt::format("{} cannot load the PTX: no context is current on this thread", call.api);
    fault.help = "call cuInit, then cuDevicePrimaryCtxRetain and cuCtxSetCurrent, on the thread that loads";
  } else if (is_about_text(status)) {
    explain_text(fault, text, load);
    if (bad_option) fault.notes.push_back(fmt::format("also, {}; {}", bad_option->message, bad_option->help));
  } else if (bad_option) {
    fault.message = fmt::format("{} cannot load the PTX: {}", call.api, bad_option->message);
    fault.help = bad_option->help;
  } else {
    return;
  }
  fault.notes.push_back("it returned " + call.describe(status));
  report(std::move(fault));
}

}  // namespace

CUresult load_and_explain(const Load& load, const std::function<CUresult()>& call) {
  // The driver writes over the sizes of the logs.
  std::vector<void*> values;
  if (load.options.count && image::readable_from(load.options.values).size() / sizeof(void*) >= load.options.count)
    values.assign(load.options.values, load.options.values + load.options.count);
  const CUresult status = call();
  if (status == CUDA_SUCCESS || status == CUDA_ERROR_DEINITIALIZED) return status;
  if (const std::optional<std::string> text = text_of(load))
    explain(status, *text, load, JitOptions{load.options.count, load.options.names, values.data()}.first_fault());
  return status;
}

void explain_late_refusal(CUresult status, Image* image) {
  if (!image || image->wrapper || status != CUDA_ERROR_INVALID_PTX) return;
  const std::lock_guard lock(image->mutex);
  if (const Result<Image::Source>& source = image->source()) explain(status, source->text, {}, std::nullopt);
}

}  // namespace cuwhy::checker
