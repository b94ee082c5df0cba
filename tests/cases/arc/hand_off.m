// Direct, indirect and message calls, with many arguments or an unused result, each take their object from the callee.
// With classic fixups lld binds the runtime lazily, and the first hand-off misses.
//# skip: lld classic
//# arc: taken=8 missed=0 alive=0
#include "tracked.h"

static Tracked *(*volatile indirect)(int) = make;

NOINLINE static void calls(void) {
  CHECK(make(1).value == 1);
  CHECK(indirect(2).value == 2);
  CHECK([Tracked trackedWithValue:3].value == 3);
  CHECK(make_sum(1, 2, 3, 4, 5, 6, 7, 8, 9).value == 45);
  make(5);
  __unsafe_unretained Tracked *claimed = make(6);
  (void)claimed;
  // The first result must survive the second call.
  Tracked *first = make(7), *second = make(8);
  CHECK(first.value * 10 + second.value == 78);
}

int main(void) {
  calls();
  CHECK(tracked_count == 0);
}
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
