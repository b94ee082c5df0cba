// The runtime for blocks, after clang's "Block Implementation Specification".
#include "system.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { REFERENCE = 2, REFERENCE_MASK = 0xfffe, ON_HEAP = 1 << 24, HAS_HELPERS = 1 << 25, IS_GLOBAL = 1 << 28 };
enum { FIELD_OBJECT = 3, FIELD_BLOCK = 7, FIELD_SHARED = 8, FIELD_WEAK = 16 };

typedef struct {
  size_t reserved, size;
  void (*copy)(void *target, void *source), (*dispose)(void *block);
} Descriptor;

typedef struct {
  void *class;
  atomic_int flags;
  int reserved;
  void *function;
  const Descriptor *descriptor;
} Block;

// A `__block` variable.
typedef struct Shared {
  void *class;
  struct Shared *forwarding;
  atomic_int flags;
  uint32_t size;
  void (*copy)(void *target, void *source), (*dispose)(void *shared);
} Shared;

static void *stack_class[32], *heap_class[32], *global_class[32];
EXPORT(_NSConcreteStackBlock, stack_class);
EXPORT(_NSConcreteMallocBlock, heap_class);
EXPORT(_NSConcreteGlobalBlock, global_class);

// Set by libobjc, if it is loaded.
typedef struct {
  size_t size;
  void (*retain)(void *), (*release)(void *), (*destroy)(void *);
} Callbacks;
static Callbacks callbacks;

DEFINE(void, _Block_use_RR2, const Callbacks *given) { callbacks = *given; }

// Whether that was the last reference to something on the heap.
static bool drop_reference(atomic_int *flags) {
  return (*flags & ON_HEAP) && (atomic_fetch_sub(flags, REFERENCE) & REFERENCE_MASK) == REFERENCE;
}

DEFINE(Block *, _Block_copy, Block *block) {
  if (!block || (block->flags & IS_GLOBAL)) return block;
  if (block->flags & ON_HEAP) return block->flags += REFERENCE, block;
  Block *copy = memcpy(malloc(block->descriptor->size), block, block->descriptor->size);
  copy->class = heap_class;
  copy->flags |= ON_HEAP | REFERENCE;
  if (block->flags & HAS_HELPERS) block->descriptor->copy(copy, block);
  return copy;
}

DEFINE(void, _Block_release, Block *block) {
  if (!block || !drop_reference(&block->flags)) return;
  if (block->flags & HAS_HELPERS) block->descriptor->dispose(block);
  if (callbacks.destroy) callbacks.destroy(block);
  free(block);
}

static Shared *copy_shared(Shared *shared) {
  if (shared->forwarding->flags & ON_HEAP) return shared->forwarding->flags += REFERENCE, shared->forwarding;
  Shared *copy = memcpy(malloc(shared->size), shared, shared->size);
  // The frame keeps one reference, and the block gets the other.
  copy->flags |= ON_HEAP | 2 * REFERENCE;
  copy->forwarding = shared->forwarding = copy;
  if (shared->flags & HAS_HELPERS) shared->copy(copy, shared);
  return copy;
}

DEFINE(void, _Block_object_assign, void **target, void *value, int kind) {
  if (kind == FIELD_OBJECT && callbacks.retain) callbacks.retain(value);
  if (kind == FIELD_BLOCK) value = darwin__Block_copy(value);
  *target = (kind & ~FIELD_WEAK) == FIELD_SHARED ? copy_shared(value) : value;
}

DEFINE(void, _Block_object_dispose, void *value, int kind) {
  if (kind == FIELD_OBJECT && callbacks.release) callbacks.release(value);
  if (kind == FIELD_BLOCK) darwin__Block_release(value);
  if ((kind & ~FIELD_WEAK) != FIELD_SHARED) return;
  Shared *shared = ((Shared *)value)->forwarding;
  if (!drop_reference(&shared->flags)) return;
  if (shared->flags & HAS_HELPERS) shared->dispose(shared);
  free(shared);
}
