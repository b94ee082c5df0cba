// Conditional branches reach over more than 32 KiB (a bit test's range) and 1 MiB (the others'), in both directions.
//# only: arm64
//# only: bitcode chained O2
#include "check.h"

static volatile uint64_t sink;

// Five instructions: four for the constant, and the store.
#define STORE sink = 0x9e3779b97f4a7c15u * (__COUNTER__ + 1);
#define STORES_1() STORE
#define STORES_4() STORES_1() STORES_1() STORES_1() STORES_1()
#define STORES_16() STORES_4() STORES_4() STORES_4() STORES_4()
#define STORES_64() STORES_16() STORES_16() STORES_16() STORES_16()
// An exit that is never taken keeps blocks short, which LLVM needs to be quick.
#define STORES_256() STORES_64() STORES_64() STORES_64() STORES_64() if (sink == 0) return -1;
#define STORES_1K() STORES_256() STORES_256() STORES_256() STORES_256()
#define STORES_2K() STORES_1K() STORES_1K()
#define STORES_8K() STORES_2K() STORES_2K() STORES_2K() STORES_2K()
#define STORES_56K() STORES_8K() STORES_8K() STORES_8K() STORES_8K() STORES_8K() STORES_8K() STORES_8K()

#define FUNCTION(name, stores)                                                                                         \
  NOINLINE static int name(uint64_t bits, int limit) {                                                                 \
    int rounds = 0;                                                                                                    \
    for (; bits; bits >>= 8) {                                                                                         \
      if (bits & 0x10) continue;                                                                                       \
      do {                                                                                                             \
        stores() rounds++;                                                                                             \
        bits ^= 2;                                                                                                     \
      } while (bits & 2);                                                                                              \
      if (rounds > limit) break;                                                                                       \
    }                                                                                                                  \
    return rounds;                                                                                                     \
  }

FUNCTION(past_bit_tests, STORES_2K)
FUNCTION(past_every_condition, STORES_56K)

int main(void) {
  int (*const functions[])(uint64_t, int) = {past_bit_tests, past_every_condition};
  for (size_t index = 0; index < COUNT(functions); index++) {
    int (*function)(uint64_t, int) = OPAQUE(functions[index]);
    CHECK(function(0, 9) == 0 && function(0x10, 9) == 0 && function(0x031001, 9) == 3 && function(0x010101, 3) == 4);
  }
}
