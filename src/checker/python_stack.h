// Python's frames on the calling thread. They are read from the interpreter's memory, as its faulthandler does:
// packages call CUDA without the interpreter's lock, and taking it inside their allocators could deadlock.
#pragma once

#include "facts/facts.h"

namespace cuwhy::checker {

// As python/cuwhy_hooks/stacks.py fills it in. The numbers are offsets in bytes.
struct PythonInterpreter {
  int64_t frame, inner_frame;  // from a thread state to its frame; the second step is -1 where there is none
  int64_t caller, code, instruction;
  int64_t instruction_unit;  // in bytes; 0 if `instruction` is a pointer into the code object
  int64_t bytecode, file, name;
  const void* code_type;
  const char* (*thread_state)();
  int (*line_at)(const void* code, int offset);
  int64_t (*length_of)(const void* text);
  uint32_t (*character_at)(const void* text, int64_t index);
  const char* working_folder;
};

// Null stops it.
void read_python_stacks(const PythonInterpreter* interpreter);

// The frames of files in there are not the user's, and are left out.
void hide_python_folder(const char* folder);

// Whether this process is a Python into which the hooks did not get.
bool lacks_python_hooks();

// `native` with Python's frames in place of the interpreter's, or as it is if the thread runs no Python. It may be
// null. As with facts::capture_stack, each distinct stack is stored once.
const facts::Stack* with_python_frames(const facts::Stack* native);

}  // namespace cuwhy::checker
