// Copies, moves, fills and comparisons of each small constant size touch exactly their bytes.
#include "check.h"
#include <string.h>

static unsigned char actual[400], expected[400];

NOINLINE static void reset(void) {
  for (int index = 0; index < 400; index++) OPAQUE(&actual[0])[index] = OPAQUE(&expected[0])[index] = index * 7;
}

NOINLINE static int agree(void) { return !OPAQUE(&memcmp)(actual, expected, sizeof actual); }

#define SAME(function, offset, source, size)                                                                           \
  reset();                                                                                                             \
  { unsigned char *base = OPAQUE(&actual[0]); __builtin_##function(base + offset, source, size); }                     \
  { unsigned char *base = expected; OPAQUE(&function)(base + offset, source, size); }                                  \
  CHECK(agree());

#define TRY(size)                                                                                                      \
  SAME(memcpy, 1, base + 203, size) SAME(memmove, 3, base + 1, size) SAME(memmove, 1, base + 3, size)                  \
  SAME(memset, 1, 0, size) SAME(memset, 2, 0xa5, size) SAME(memset, 3, OPAQUE(0x1c3), size)                            \
  actual[size - 1] = 0xff, expected[size - 1] = 1;                                                                     \
  CHECK(memcmp(OPAQUE(&actual[0]), expected, size) > 0 && memcmp(OPAQUE(&actual[0]), expected, size - 1) == 0);

int main(void) { TRY(1) TRY(2) TRY(3) TRY(7) TRY(8) TRY(12) TRY(16) TRY(17) TRY(31) TRY(33) TRY(64) TRY(100) TRY(190) }
