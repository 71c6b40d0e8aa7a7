#include "causes/places.h"

#include <algorithm>
#include <filesystem>

#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using report::Place;

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// The static runtime has no line tables, which tells its functions from a user's that are named alike.
bool is_runtime_function(const Place& place) {
  const std::string name = base_name(place.function);
  return starts_with_any(name, {"__device_stub_", "__wrapper__device_stub_", "__cuda", "libcudart_static_"}) ||
         (place.line == 0 &&
          (starts_with_any(name, {"cudaMalloc", "cudaLaunch", "cudaMem", "cudaFree", "cudaHost", "cudaGraph",
                                  "cudaStream", "cudaEvent", "cudaDevice", "cudaGet"}) ||
           place.function.starts_with("cudaError ") || place.function == "_start"));
}

bool is_library_function(const Place& place) {
  return place.line == 0 && starts_with_any(place.function, {"cublas", "cudnn", "cufft", "curand", "cusolver",
                                                             "cusparse", "nccl", "nvjpeg", "npp"});
}

bool is_framework_function(const Place& place) {
  const std::string_view name = std::string_view(place.function).substr(0, place.function.find('<'));
  return std::ranges::any_of(std::array{"cub::", "thrust::", "rmm::", "c10::", "Kokkos::"},
                             [&](std::string_view scope) {
                               const size_t at = name.find(scope);
                               return at == 0 || (at != std::string_view::npos && name[at - 1] == ' ');
                             });
}

std::string shortened(const std::string& file) {
  static const std::string here = std::filesystem::current_path().string() + "/";
  const std::string path = std::filesystem::path(file).lexically_normal();
  return path.starts_with(here) ? path.substr(here.size()) : path;
}

}  // namespace

Places::Frames Places::frames_of(const facts::Stack& stack, std::string kernel) {
  Frames frames;
  // nvcc gives each kernel a host function of the same name.
  bool expects_stub = !kernel.empty();
  for (const facts::Frame& frame : stack) {
    if (frame.binary.empty() || facts::is_runtime_binary(frame.binary) || facts::is_vendor_binary(frame.binary))
      continue;
    for (const Place& place : symbols_.places_of(frame)) {
      // A launch that fails early has no kernel yet, but the function that nvcc wrote for it is named after it.
      if (constexpr std::string_view stub = "__device_stub_"; kernel.empty() && place.function.starts_with(stub)) {
        kernel = place.function.substr(stub.size());
        expects_stub = true;
      }
      if (is_runtime_function(place)) continue;
      if (expects_stub && base_name(place.function) == base_name(short_name(kernel))) {
        frames.kernel_stub = place;
        expects_stub = false;
      } else if (!facts::is_foreign_source(place.file)) {
        frames.callers.push_back(place);
        expects_stub = false;
      }
    }
  }
  return frames;
}

Place Places::of_call(const facts::Call& call) {
  const std::vector<Place> callers = frames_of(call.stack, call.kernel).callers;
  if (const auto with_line = std::ranges::find_if(callers, &Place::line); with_line != callers.end())
    return {.file = shortened(with_line->file), .line = with_line->line};
  if (callers.empty()) return {};
  lacked_host_lines_ = true;
  const auto own = std::ranges::find_if(
      callers, [](const Place& place) { return !is_framework_function(place) && !is_library_function(place); });
  return own == callers.end() ? callers.front() : *own;
}

Place Places::of_line(const facts::SourceLine& line) const { return {shortened(line.file), line.line, line.column}; }

bool Places::is_library_call(const facts::Stack& stack) {
  if (facts::is_vendor_call(stack)) return true;
  bool is_innermost = true;
  for (const facts::Frame& frame : stack) {
    if (frame.binary.empty() || facts::is_runtime_binary(frame.binary) || facts::is_vendor_binary(frame.binary))
      continue;
    for (const Place& place : symbols_.places_of(frame)) {
      if (is_runtime_function(place)) continue;
      if (is_library_function(place) || (is_innermost && is_framework_function(place))) return true;
      if (place.line != 0 && !facts::is_foreign_source(place.file)) return false;
      is_innermost = place.line != 0;
    }
  }
  return false;
}

std::vector<Place> Places::python_callers(const facts::Call& call) {
  std::vector<Place> callers;
  for (const facts::Frame& frame : call.stack)
    if (frame.is_python())
      callers.push_back({.file = shortened(frame.binary), .line = static_cast<uint32_t>(frame.address)});
  callers.erase(std::unique(callers.begin(), callers.end()), callers.end());
  if (!callers.empty() && callers[0] == of_call(call)) callers.erase(callers.begin());
  return callers;
}

Declaration Places::declaration_of(const facts::Launch& launch) {
  const Place definition = launch.call.passed && !launch.call.passed->source.empty()
                               ? Place{.file = launch.call.passed->source}
                           : launch.definition.line != 0 ? of_line(launch.definition)
                                                         : frames_of(launch.call.stack, launch.kernel).kernel_stub;
  return sources_.declaration(definition, short_name(launch.kernel), launch.arguments.size());
}

std::string Places::parameter_name(const facts::Launch& launch, uint32_t index) {
  if (const std::optional<facts::Passed>& passed = launch.call.passed; passed && passed->is_compiled_to_fit)
    return index < passed->arguments.size() ? passed->arguments[index].name : "";
  const Declaration declaration = declaration_of(launch);
  return index < declaration.parameters.size() ? declaration.parameters[index].name : "";
}

}  // namespace cuwhy::causes
