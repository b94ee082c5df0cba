// Blocks in C capture values and share `__block` variables after their frame has gone.
#include "check.h"
#include <Block.h>

typedef int (^Counter)(void);

NOINLINE static Counter make_counter(int step) {
  __block int total = 0;
  Counter inner = ^{ return total += step; };
  return Block_copy(^{ return inner() * 2; });
}

int main(void) {
  Counter threes = make_counter(3), fives = make_counter(5), constant = ^{ return 9; };
  CHECK(threes() == 6 && fives() == 10 && threes() == 12 && OPAQUE(constant)() == 9);
  Block_release(threes);
  Block_release(fives);
}
