#include "causes/wording.h"

#include <fmt/format.h>

#include "causes/library_findings.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::Memory;

const char* noun_of(const facts::Array& array) {
  switch (array.memory) {
    case Memory::managed: return "managed array";
    case Memory::pinned: return "pinned array";
    case Memory::registered: return "range of registered host memory";
    case Memory::virtual_mapping: return "mapping";
    case Memory::array: return "CUDA array";
    case Memory::global_variable: return "__device__ variable";
    case Memory::constant_variable: return "__constant__ variable";
    case Memory::shared_variable: return "__shared__ array";
    case Memory::dynamic_shared: return "dynamic shared array";
    case Memory::all_shared: return "block of shared memory";
    case Memory::local_variable: return "local variable";
    case Memory::local_frame: return "frame of local arrays";
    case Memory::heap: return "block from malloc in a kernel";
    case Memory::host_heap: return "host array";
    case Memory::host_static: return "static variable";
    case Memory::host_local: return "local variable";
    case Memory::host_stand_in: return "stand-in on the host for the device's variable";
    default: return array.pitch != 0 ? "pitched array" : "array";
  }
}

// "an 8,000-byte", "an 11-byte"
const char* article_for(const std::string& number) {
  const std::string_view group = std::string_view(number).substr(0, number.find(','));
  return group[0] == '8' || group == "11" || group == "18" ? "an" : "a";
}

// " at app.py:12 (called from app.py:30)"
std::string where_called(Places& places, const facts::Call& call, const std::string& role, report::Finding& finding) {
  constexpr size_t most_shown = 4;
  const std::string own = where(places.of_call(call), role, finding);
  std::vector<std::string> callers;
  for (const report::Place& caller : places.python_callers(call)) {
    finding.related.push_back({role + "-caller", caller});
    if (callers.size() <= most_shown) callers.push_back(callers.size() < most_shown ? to_text(caller) : "...");
  }
  return callers.empty() ? own : fmt::format("{} (called from {})", own, fmt::join(callers, ", "));
}

}  // namespace

std::string parameter_phrase(Places& places, const facts::Launch& launch, const facts::Parameter& parameter,
                             report::Finding& finding) {
  finding.parameter = places.parameter_name(launch, parameter.index);
  const std::string whole = finding.parameter.empty() ? fmt::format("parameter {}", parameter.index + 1)
                                                      : fmt::format("`{}`", finding.parameter);
  return parameter.in_struct ? fmt::format("the member at byte {} of {}", parameter.offset, whole) : whole;
}

std::string variable_name(const facts::Array& array) {
  if (array.memory == Memory::local_frame) return "";
  // A variable inside a function is "f(int)::tile", and one of a file "_INTERNAL_...::table".
  const std::string name = demangled(array.name);
  const size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

std::string where(const report::Place& place, const std::string& role, report::Finding& finding) {
  if (to_text(place).empty()) return "";
  if (!role.empty()) finding.related.push_back({role, place});
  return place.line != 0          ? " at " + to_text(place)
         : place.function.empty() ? " in " + place.binary
                                  : fmt::format(" in {}()", place.function);
}

std::string array_phrase(Places& places, const facts::Array& array, report::Finding& finding) {
  std::string phrase =
      fmt::format("{} {}-byte {}", article_for(grouped(array.size)), grouped(array.size), noun_of(array));
  if (array.memory >= Memory::host_static) phrase += fmt::format(" `{}`", variable_name(array));
  if (array.pitch != 0)
    phrase += fmt::format(" ({} of {} bytes, {} apart)", counted(array.size / array.pitch, "row"),
                          grouped(array.row_bytes), grouped(array.pitch));
  const auto by = [&](const facts::Call& call, const char* role) {
    const std::string place = where_called(places, call, role, finding);
    return place.empty() ? " by " + call.api : place;
  };
  if (array.allocation) phrase += ", allocated" + by(*array.allocation, "allocation");
  if (array.free) phrase += (array.allocation ? " and freed" : ", freed") + by(*array.free, "free");
  return phrase;
}

std::string coordinates(const facts::Dim3& point, const facts::Dim3& size) {
  if (size[1] == 1 && size[2] == 1) return std::to_string(point[0]);
  return fmt::format("({})", fmt::join(point.begin(), point.end() - (size[2] == 1 ? 1 : 0), ","));
}

void add_binaries(const facts::Call& call, report::Finding& finding) {
  finding.binaries.clear();
  for (const std::string& path : callers_of(call)) finding.binaries.push_back(path.substr(path.rfind('/') + 1));
}

void add_launch(Places& places, const facts::Launch& launch, report::Finding& finding) {
  add_binaries(launch.call, finding);
  finding.kernel = short_name(launch.kernel);
  if (launch.call.api.empty()) return;
  finding.notes.push_back(fmt::format("launched{} with <<<{}, {}{}>>>",
                                      where_called(places, launch.call, "launch", finding),
                                      coordinates(launch.grid, launch.grid), coordinates(launch.block, launch.block),
                                      launch.shared_bytes != 0 ? fmt::format(", {}", launch.shared_bytes) : ""));
}

}  // namespace cuwhy::causes
