// A launch's arguments against its kernel's parameters. Declared types are in the source, so most of the judging is the
// launcher's (causes/argument_findings.h).
#pragma once

#include "checker/launch.h"

namespace cuwhy::checker {

// Before a launch. Gives false if the driver would crash on reading the arguments, which has then been reported.
bool check_arguments(Kernel& kernel, const Shape& shape, Arguments arguments);

// The buffer in `extra`; its data is null if there is none.
std::string_view packed_buffer(Arguments arguments);

// Whether Python says that this parameter is given an array.
inline bool is_array(const Call& call, uint32_t parameter) {
  return call.passed && parameter < call.passed->arguments.size() &&
         call.passed->arguments[parameter].kind == facts::Argument::Kind::array;
}

}  // namespace cuwhy::checker
