// `musttail` calls use no stack, directly, through pointers and with arguments on the stack.
#include "check.h"

long odd(long count, long a, long b, long c, long d, long e, long f, long g);

NOINLINE long even(long count, long a, long b, long c, long d, long e, long f, long g) {
  if (count == 0) return a + b + c + d + e + f * 100 + g * 1000;
  __attribute__((musttail)) return odd(count - 1, b, a, c, d, e, g, f);
}

int main(void) { CHECK(even(OPAQUE(3000002), 1, 2, 3, 4, 5, 6, 7) == 15 + 700 + 6000); }
//--- odd.c
#include "check.h"

long even(long, long, long, long, long, long, long, long);

NOINLINE long odd(long count, long a, long b, long c, long d, long e, long f, long g) {
  __attribute__((musttail)) return OPAQUE(&even)(count - 1, a, b, c, d, e, f, g);
}
