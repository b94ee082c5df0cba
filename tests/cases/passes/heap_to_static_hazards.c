// Each of these globals looks as if its allocation could become static storage, and has a reason why it must act as
// before.
#include "check.h"
#include <string.h>

void release(void *memory), remember(void *memory), *remembered(void);
void *compared, *freed, *escaped, *repeated, *retyped, *self_stored, *recursive, *cleared;
#define ALLOCATOR(name, allocation) NOINLINE static void allocate_##name(void) { name = allocation; }
ALLOCATOR(compared, malloc(16))
ALLOCATOR(freed, malloc(16))
ALLOCATOR(escaped, malloc(16))
ALLOCATOR(repeated, malloc(16))
ALLOCATOR(retyped, malloc(16))
ALLOCATOR(self_stored, malloc(16))
ALLOCATOR(cleared, calloc(4, 4))

NOINLINE static int is_allocated(void) { return compared != NULL; }
NOINLINE static void store_integer(uintptr_t bits) { memcpy(&retyped, &bits, sizeof bits); }

NOINLINE static int nest(int depth) {
  recursive = malloc(sizeof(int));
  int *own = recursive;
  *own = depth;
  return (depth ? nest(depth - 1) * 10 : 0) + *own;
}

int main(void) {
  CHECK(!is_allocated());
  allocate_compared();
  CHECK(is_allocated());

  allocate_freed();
  *(int *)freed = 1;
  release(freed);

  allocate_escaped();
  remember(escaped);
  *(int *)escaped = 2;
  allocate_escaped();
  *(int *)escaped = 3;
  CHECK(*(int *)remembered() == 2);

  int *previous = NULL;
  for (int round = 0; round < OPAQUE(3); round++) {
    allocate_repeated();
    *(int *)repeated = round;
    CHECK(!previous || *previous == round - 1);
    previous = repeated;
  }

  for (int round = 0; round < OPAQUE(2); round++) {
    allocate_cleared();
    CHECK(((int *)cleared)[OPAQUE(1)]++ == 0);
  }

  int other = 4;
  allocate_retyped();
  *(int *)retyped = 5;
  store_integer(OPAQUE((uintptr_t)&other));
  CHECK(*(int *)retyped == 4);

  allocate_self_stored();
  *(void ***)self_stored = &self_stored;
  *((void ***)self_stored)[OPAQUE(0)] = &other;
  CHECK(*(int *)self_stored == 4);

  CHECK(nest(OPAQUE(3)) == 123);
}
//--- outside.c native
#include <stdlib.h>

static void *kept;
void release(void *memory) { free(memory); }
void remember(void *memory) { kept = memory; }
void *remembered(void) { return kept; }
