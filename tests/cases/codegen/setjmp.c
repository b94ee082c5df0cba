// After longjmp, unchanged locals and volatile ones keep their values, though their stack slots looked free.
#include "check.h"
#include <setjmp.h>

void dive(jmp_buf target, int depth, int code);

NOINLINE static long retry(long seed) {
  long a = OPAQUE(seed), b = OPAQUE(seed + 1), c = OPAQUE(seed + 2), d = OPAQUE(seed + 3), e = OPAQUE(seed + 4);
  long f = OPAQUE(seed + 5), g = OPAQUE(seed + 6), h = OPAQUE(seed + 7);
  double real = OPAQUE(0.5);
  volatile int attempts = 0;
  jmp_buf target;
  if (setjmp(target) == 3) return a + b + c + d + e + f + g + h + attempts + (long)(real * 2);
  // The first eight are dead from here on, as far as control flow shows.
  long s = OPAQUE(-1), t = OPAQUE(-2), u = OPAQUE(-3), v = OPAQUE(-4), w = OPAQUE(-5), x = OPAQUE(-6), y = OPAQUE(-7);
  double other = OPAQUE(9.0);
  dive(target, 5, ++attempts);
  return s * t * u * v * w * x * y * other;
}

int main(void) { CHECK(retry(10) == 108 + 3 + 1); }
//--- dive.c
#include <setjmp.h>

void dive(jmp_buf target, int depth, int code) {
  volatile int kept = depth;
  if (depth > 0) dive(target, depth - 1, code);
  if (kept == 0 && code > 0) longjmp(target, code);
}
