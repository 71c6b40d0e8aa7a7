#include "checker/python_stack.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "facts/foreign.h"
#include "facts/stack.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr size_t deepest = 256, most_frames = 24;

struct Reader {
  PythonInterpreter python;
  std::string working_folder, binary;
  std::mutex mutex;
  std::vector<std::string> hidden_folders;
  std::unordered_map<uint64_t, facts::Stack> stacks;  // by a hash of their frames
};
constinit std::atomic<bool> is_reading = false, has_hooks = false;

template <class T = const char*>
T field(const char* object, int64_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

// Gives `visit` the code object of each frame and the offset in its bytecode, innermost first.
template <class Visit>
void walk(const PythonInterpreter& python, Visit visit) {
  const char* frame = python.thread_state();
  if (frame) frame = field(frame, python.frame);
  if (frame && python.inner_frame >= 0) frame = field(frame, python.inner_frame);
  for (size_t depth = 0; frame && depth < deepest; depth++, frame = field(frame, python.caller)) {
    // From 3.13 on, a frame that enters the interpreter has no code; from 3.14 on, the pointer has tags.
    const auto* code = reinterpret_cast<const char*>(field<uintptr_t>(frame, python.code) & ~uintptr_t{7});
    if (!code || field(code, sizeof(void*)) != python.code_type) continue;
    visit(code, python.instruction_unit != 0 ? field<int32_t>(frame, python.instruction) * python.instruction_unit
                                             : field(frame, python.instruction) - (code + python.bytecode));
  }
}

// PyUnicode_AsUTF8 may allocate, which needs the interpreter's lock.
std::string text_of(const PythonInterpreter& python, const void* text) {
  std::string bytes;
  for (int64_t index = 0, length = python.length_of(text); index < length; index++) {
    const uint32_t point = python.character_at(text, index);
    const bool is_raw_byte = point < 0x80 || (point >= 0xDC80 && point <= 0xDCFF);
    const int more = is_raw_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(is_raw_byte ? point : (0xFF80U >> more) | (point >> (6 * more)));
    for (int rest = more; rest-- > 0;) bytes += static_cast<char>(0x80 | ((point >> (6 * rest)) & 0x3F));
  }
  return bytes;
}

facts::Stack joined(const Reader& reader, const facts::Stack& native) {
  facts::Stack stack(native.begin(), std::ranges::find(native, reader.binary, &facts::Frame::binary));
  const size_t native_frames = stack.size();
  const PythonInterpreter& python = reader.python;
  walk(python, [&](const char* code, int64_t offset) {
    std::string file = text_of(python, field(code, python.file));
    const auto holds_file = [&](const std::string& folder) { return file.starts_with(folder); };
    if (file.starts_with('<') || facts::is_foreign_source(file) ||
        std::ranges::any_of(reader.hidden_folders, holds_file) || stack.size() - native_frames >= most_frames)
      return;
    stack.push_back({file.starts_with('/') ? std::move(file) : reader.working_folder + file,
                     static_cast<uint64_t>(std::max(python.line_at(code, static_cast<int>(offset)), 0)),
                     text_of(python, field(code, python.name))});
  });
  return stack;
}

}  // namespace

void read_python_stacks(const PythonInterpreter* interpreter) {
  has_hooks = true;
  is_reading = false;
  if (!interpreter) return;
  Reader& reader = forever<Reader>();
  reader.python = *interpreter;
  reader.working_folder = interpreter->working_folder;
  reader.binary = facts::place_in_binaries({reinterpret_cast<uintptr_t>(interpreter->line_at) + 1})[0].binary;
  is_reading = true;
}

void hide_python_folder(const char* folder) {
  Reader& reader = forever<Reader>();
  const std::lock_guard lock(reader.mutex);
  reader.hidden_folders.push_back(std::string(folder) + "/");
}

bool lacks_python_hooks() {
  if (has_hooks) return false;
  const auto is_initialized = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  if (!is_initialized) dlerror();
  return is_initialized && is_initialized() != 0;
}

const facts::Stack* with_python_frames(const facts::Stack* native) {
  if (!is_reading) return native;
  Reader& reader = forever<Reader>();
  auto hash = reinterpret_cast<uint64_t>(native);
  bool has_frames = false;
  walk(reader.python, [&](const char* code, int64_t offset) {
    has_frames = true;
    // A code object's address is used again once it is freed.
    for (const uint64_t word : {reinterpret_cast<uint64_t>(code), field<uint64_t>(code, reader.python.file),
                                field<uint64_t>(code, reader.python.name), static_cast<uint64_t>(offset)}) {
      hash = (hash ^ word) * 0x9E3779B97F4A7C15;
      hash ^= hash >> 32;
    }
  });
  if (!has_frames) return native;
  const std::lock_guard lock(reader.mutex);
  const auto [entry, is_new] = reader.stacks.try_emplace(hash);
  if (is_new) entry->second = joined(reader, native ? *native : facts::Stack());
  return &entry->second;
}

}  // namespace cuwhy::checker
