// Where in the user's own code something happened, and what things are called there.
#pragma once

#include "causes/source.h"
#include "causes/symbols.h"

namespace cuwhy::causes {

class Places {
 public:
  // The user's call on a stack: past the runtime, nvcc's stubs, libraries and headers.
  report::Place of_call(const facts::Call& call);
  report::Place of_line(const facts::SourceLine& line) const;

  // The function that a frame is in, whoever's it is.
  report::Place symbol_at(const facts::Frame& frame) { return symbols_.places_of(frame).back(); }

  // Whether one of NVIDIA's libraries or a framework made the call, linked statically or from its headers too.
  bool is_library_call(const facts::Stack& stack);

  // The Python calls that led to `of_call`'s, innermost first.
  std::vector<report::Place> python_callers(const facts::Call& call);

  Declaration declaration_of(const facts::Launch& launch);

  // Empty where the source does not tell it.
  std::string parameter_name(const facts::Launch& launch, uint32_t index);

  // The variable in which the buffer starts, if debug information tells it and the buffer runs past its end.
  std::optional<facts::Array> variable_left_by(const facts::LocalBuffer& buffer) {
    return symbols_.variable_left_by(buffer);
  }

  std::string source_line(const report::Place& place) { return sources_.line_at(place); }

  // Whether a call of the user's has been found without a line.
  bool lacked_host_lines() const { return lacked_host_lines_; }

 private:
  struct Frames {
    std::vector<report::Place> callers;  // innermost first, without the runtime's and the libraries'
    report::Place kernel_stub;
  };
  Frames frames_of(const facts::Stack& stack, std::string kernel);

  Symbols symbols_;
  Sources sources_;
  bool lacked_host_lines_ = false;
};

}  // namespace cuwhy::causes
