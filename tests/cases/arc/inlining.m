// Inlining a callee that autoreleases its result, forwards another's or returns a borrowed one keeps counts right.
// Nothing may wait in the pool either, which is never drained here.
//# only: O2
//# skip: lld classic
//# arc: missed=0 alive=0
#include "tracked.h"

Tracked *fresh(int value), *forwarded(int value), *either(int value), *current(void);
void set_current(Tracked *object);

NOINLINE static void uses(int one) {
  CHECK(fresh(one).value == 1 && forwarded(2).value == 2 && either(one).value == 1 && !either(one - 1));
  fresh(3);
  forwarded(4);
  __unsafe_unretained Tracked *claimed = fresh(5);
  (void)claimed;
  set_current(fresh(6));
  Tracked *kept = current();
  set_current(nil);
  CHECK(kept.value == 6);
}

int main(void) {
  uses(OPAQUE(1));
  CHECK(tracked_count == 0);
}
//--- callees.m
#include "tracked.h"

static Tracked *stored;

Tracked *fresh(int value) {
  Tracked *object = [Tracked new];
  object.value = value;
  return object;
}

Tracked *forwarded(int value) { return make(value); }
Tracked *either(int value) { return value ? fresh(value) : nil; }
Tracked *current(void) { return stored; }
void set_current(Tracked *object) { stored = object; }
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
