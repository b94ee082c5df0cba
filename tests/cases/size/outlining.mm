// Outlined code works between jump tables, exceptions and computed jumps, and loses no hand-off.
//# compile: -Oz -g
//# only: optimized
//# link: -object_path_lto objects
//# stdout: 0 differences, 24 destroyed
//# arc: missed=0 alive=0
//# inspect[thinweld bitcode]: llvm-nm
//# contains[thinweld bitcode !backend-clang]: _outlined.
#import <Foundation/Foundation.h>
#include "check.h"

static int destroyed;
struct Guard {
  NOINLINE ~Guard() { destroyed++; }
};

NOINLINE long mix(long a, long b, long c, long d) {
  if (a == 3) throw b + c;
  return a * 31 + b * 7 + c - d;
}

NOINLINE NSObject *fresh(long a, long b, long c) { return a + b + c ? [[NSObject alloc] init] : nil; }

#define BODY(seed)                                                              \
  Guard guard;                                                                  \
  long total = seed;                                                            \
  try {                                                                         \
    switch (n) {                                                                \
    case 0: total += mix(n, 0x1234567890, 77777, p[2] ^ p[3]); break;           \
    case 1: total *= (p[0] + p[1]) * 0x123456789 ^ (p[2] >> 3); [[fallthrough]]; \
    case 2: total -= fresh(p[1] + 5, 0x1234567890, 77777) != nil; break;        \
    case 3: total ^= mix(n, 0x1234567890, 77777, p[2] ^ p[3]); break;           \
    case 5: total += (long)(p[3] * 1.2345678) + p[1] / p[0]; break;             \
    }                                                                           \
  } catch (long thrown) {                                                       \
    total += thrown;                                                            \
  }                                                                             \
  static void *const ends[] = {&&even, &&odd};                                  \
  goto *ends[total & 1];                                                        \
  odd: total = mix(1, total, 0x1234567890, 77777);                              \
  even: return total;

template <int seed> NOINLINE long subject(int n, const long *p) { BODY(seed) }
[[clang::optnone]] static long plain(int seed, int n, const long *p) { BODY(seed) }

int main() {
  const long numbers[] = {3, 14, 159, 2653};
  long (*const subjects[])(int, const long *) = {subject<1>, subject<2>, subject<3>, subject<4>};
  int differences = 0, counted = 0;
  for (int seed = 1; seed <= 4; seed++)
    for (int n = 0; n < 6; n++) {
      long expected = plain(seed, n, numbers);
      destroyed = 0;
      differences += subjects[OPAQUE(seed - 1)](n, numbers) != expected;
      counted += destroyed;
    }
  printf("%d differences, %d destroyed\n", differences, counted);
}
