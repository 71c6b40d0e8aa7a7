// What python/cuwhy_hooks/layer.py and include/cuwhy/pool.h call.
#include "checker/arguments.h"
#include "checker/pools.h"
#include "checker/python_stack.h"
#include "facts/channel.h"
#include "layer/guarded.h"

using namespace cuwhy;

#pragma GCC visibility push(default)
extern "C" {

void cuwhyReadPythonStacks(const checker::PythonInterpreter* interpreter) {
  layer::guarded([&] { checker::read_python_stacks(interpreter); });
}

void cuwhyHidePythonFolder(const char* folder) { layer::guarded(checker::hide_python_folder, folder); }

// The description is never freed.
const facts::Passed* cuwhyDescribeArguments(const char* json) {
  return layer::guarded([&] { return new facts::Passed(facts::decode_passed(json)); });
}

void cuwhySetNextArguments(const facts::Passed* passed) { checker::set_next_arguments(passed); }

uint64_t cuwhyAnnounceBlock(uint64_t address, uint64_t size) {
  return layer::guarded(checker::announce_block, address, size, __builtin_return_address(0));
}

void cuwhyRetireBlock(uint64_t address, uint64_t id) {
  layer::guarded(checker::retire_block, address, id, __builtin_return_address(0));
}

void cuwhyNoteLimitation(const char* message) {
  layer::guarded([&] { facts::send({facts::new_id(), facts::Limitation{message}}); });
}
}
#pragma GCC visibility pop
