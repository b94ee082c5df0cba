// A retain and its releases go if inlining shows that nothing between them can free the object, and stay otherwise.
//# only: O2
//# skip: lld classic
//# arc: missed=0 alive=0
//# inspect: llvm-objdump --macho -d --dis-symname _peek
//# lacks[thinweld bitcode optimized !backend-clang]: _objc_re
#include "tracked.h"

Tracked *current(void);
void set_current(Tracked *object);
int first_word_is_set(Tracked *object), second_opinion(Tracked *object);

NOINLINE int peek(int twice) {
  Tracked *object = current();
  if (!object) return 0;
  return first_word_is_set(object) + (twice ? second_opinion(object) : 0);
}

NOINLINE static int outlives(int clears) {
  Tracked *object = current();
  if (clears) set_current(nil);
  return tracked_count + first_word_is_set(object);
}

int main(void) {
  CHECK(peek(OPAQUE(1)) == 0);
  set_current(make(1));
  CHECK(peek(OPAQUE(0)) == 1 && peek(OPAQUE(1)) == 3 && tracked_count == 1);
  CHECK(outlives(OPAQUE(0)) == 2 && tracked_count == 1);
  CHECK(outlives(OPAQUE(1)) == 2 && tracked_count == 0);
}
//--- callees.m
#include "tracked.h"

static Tracked *stored;

Tracked *current(void) { return stored; }
void set_current(Tracked *object) { stored = object; }
int first_word_is_set(Tracked *object) { return *(void **)(__bridge void *)object != 0; }
int second_opinion(Tracked *object) { return 2 * first_word_is_set(object); }
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
