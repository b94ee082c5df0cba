// An interpreter dispatches through tables of labels and of their differences, with many values live.
#include "check.h"

enum { ADD, MIX, SWAP, CALL, LOOP, STOP };
static const unsigned char program[] = {ADD, MIX, SWAP, CALL, ADD, LOOP, STOP};

NOINLINE static long outside(long value) { return OPAQUE(value) % 1000; }

#define INTERPRET(NEXT)                                                                                                \
  const unsigned char *code = OPAQUE(&program[0]);                                                                     \
  unsigned long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7;                                                       \
  double real = 0;                                                                                                     \
  NEXT;                                                                                                                \
  add: a += b, c += d, real += 0.5; NEXT;                                                                              \
  mix: e ^= a * 3, f += e >> 2, g -= c; NEXT;                                                                          \
  swap: { unsigned long saved = a; a = b, b = d, d = saved; } NEXT;                                                    \
  call: c += outside(f >> 1); NEXT;                                                                                    \
  loop: if (--rounds) code = program; NEXT;                                                                            \
  stop: return a + b + c + d + e + f + g + (long)real

static unsigned long by_address(int rounds) {
  static const void *const labels[] = {&&add, &&mix, &&swap, &&call, &&loop, &&stop};
  INTERPRET(goto *labels[*code++]);
}

static unsigned long by_offset(int rounds) {
  static const int offsets[] = {0, &&mix - &&add, &&swap - &&add, &&call - &&add, &&loop - &&add, &&stop - &&add};
  INTERPRET(goto *(&&add + offsets[*code++]));
}

static unsigned long by_switch(int rounds) {
  INTERPRET(switch (*code++) {
    case ADD: goto add; case MIX: goto mix; case SWAP: goto swap; case CALL: goto call; case LOOP: goto loop;
    default: goto stop;
  });
}

int main(void) {
  CHECK(by_switch(OPAQUE(1)) == 49);
  CHECK(by_address(OPAQUE(500)) == by_switch(OPAQUE(500)));
  CHECK(by_offset(OPAQUE(500)) == by_switch(OPAQUE(500)));
}
