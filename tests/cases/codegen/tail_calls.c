// Optimised code turns calls in tail position into jumps, but not while the callee can see the caller's frame.
//# only: O2
//# skip: bitcode !optimized
#include "check.h"

long pong(long count, long total), read_after_work(const long *value);

NOINLINE long ping(long count, long total) { return count ? pong(count - 1, total + 2) : total; }

NOINLINE static long lends_local(long value) {
  long local = value * 2;
  return read_after_work(&local);
}

int main(void) {
  CHECK(ping(OPAQUE(4000000), 0) == 12000000);
  CHECK(lends_local(OPAQUE(21)) == 42);
}
//--- pong.c
#include "check.h"

long ping(long count, long total);
NOINLINE long pong(long count, long total) { return ping(count, total + 1); }

NOINLINE long read_after_work(const long *value) {
  volatile long scratch[32];
  for (int index = 0; index < 32; index++) scratch[index] = -1;
  return *OPAQUE(value) + scratch[0] + 1;
}
