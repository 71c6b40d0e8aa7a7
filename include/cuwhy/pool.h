/* With these two calls a memory pool tells cuwhy of the blocks that it cuts out of a CUDA allocation. A kernel's
 * pointer into a block is then checked against that block. Outside `cuwhy run` they do nothing. There is no library to
 * link. */
#ifndef CUWHY_POOL_H
#define CUWHY_POOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak, visibility("default"))) uint64_t cuwhyAnnounceBlock(const void* block, size_t bytes);
__attribute__((weak, visibility("default"))) void cuwhyRetireBlock(const void* block, uint64_t id);
#ifdef __cplusplus
}
#endif

/* After handing a block out. `bytes` is what was asked for, before any rounding. Blocks that it overlaps are forgotten.
 */
static inline void cuwhy_pool_allocated(const void* block, size_t bytes) {
  if (cuwhyAnnounceBlock) cuwhyAnnounceBlock(block, bytes);
}

/* Before taking a block back. Kernels that were launched earlier may still use it. */
static inline void cuwhy_pool_freed(const void* block) {
  if (cuwhyRetireBlock) cuwhyRetireBlock(block, 0);
}

#endif
