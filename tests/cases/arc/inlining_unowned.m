// Inlining a getter compiled without ARC, which returns its object as it is, must add the caller's retain.
//# arc: alive=0
#include "tracked.h"

Tracked *borrow(void);
void create(void), destroy(void);

int main(void) {
  create();
  borrow();
  __attribute__((objc_precise_lifetime)) Tracked *kept = borrow();
  destroy();
  CHECK(tracked_count == 1 && kept.value == 0);
}
//--- manual.m -fno-objc-arc
#include "tracked.h"

static Tracked *only;
void create(void) { only = [Tracked new]; }
void destroy(void) { [only release]; }
Tracked *borrow(void) { return only; }
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
