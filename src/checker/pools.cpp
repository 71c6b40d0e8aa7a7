#include "checker/pools.h"

#include "checker/allocations.h"
#include "checker/lifetime.h"
#include "checker/python_stack.h"
#include "facts/stack.h"

namespace cuwhy::checker {
namespace {

// Beneath Python's frames lies only the framework, whose deep stack is slow to tell.
Call call_of_pool(const void* return_address) {
  const facts::Stack* stack = with_python_frames(nullptr);
  return {"a memory pool", stack ? stack : facts::capture_stack(return_address)};
}

bool follows_pools() { return checks().memory && !is_forked_copy(); }

}  // namespace

uint64_t announce_block(uint64_t address, uint64_t size, const void* return_address) {
  return follows_pools() ? allocations().add_block(address, size, call_of_pool(return_address)) : 0;
}

void retire_block(uint64_t address, uint64_t id, const void* return_address) {
  if (follows_pools()) allocations().free_block(address, id, call_of_pool(return_address));
}

}  // namespace cuwhy::checker
