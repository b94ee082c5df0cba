// Dynamic and over-aligned stack objects coexist with each other and with arguments on the stack.
#include "check.h"
#include <string.h>

long last_two(long, long, long, long, long, long, long, long), scratch(int size);

static int is_aligned(void *address, int alignment) { return (uintptr_t)OPAQUE(address) % alignment == 0; }

NOINLINE static long everything(int size, long b, long c, long d, long e, long f, long on_stack) {
  _Alignas(128) char aligned[40];
  memset(OPAQUE(&aligned[0]), 1, sizeof aligned);
  char *dynamic = memset(__builtin_alloca(size), 2, size);
  char *both = memset(__builtin_alloca_with_align(size, 64 * 8), 3, size);
  CHECK(is_aligned(aligned, 128) && is_aligned(dynamic, 16) && is_aligned(both, 64));
  long result = last_two(0, b, c, d, e, f, on_stack, size);
  return result + aligned[39] + dynamic[0] + dynamic[size - 1] + both[0] + both[size - 1];
}

NOINLINE static int only_aligned(void) {
  _Alignas(4096) int value = 5;
  return is_aligned(&value, 4096) && value == 5;
}

int main(void) {
  for (int size = 1; size < 100; size += 7) CHECK(everything(OPAQUE(size), 0, 0, 0, 0, 0, OPAQUE(9)) == 9000 + size + 11);
  CHECK(only_aligned());
  // Each of these loops overflows the stack unless every round gives its memory back.
  for (int round = 0; round < 2000; round++) {
    char array[OPAQUE(50000)];
    OPAQUE(&array[0])[0] = 1;
  }
  for (int round = 0; round < 2000; round++) CHECK(scratch(OPAQUE(50000)) == 7);
}
//--- helpers.c
#include "check.h"

NOINLINE long last_two(long a, long b, long c, long d, long e, long f, long g, long h) {
  CHECK((uintptr_t)OPAQUE(__builtin_frame_address(0)) % 16 == 0);
  return a + b + c + d + e + f + g * 1000 + h;
}

__attribute__((always_inline)) long scratch(int size) {
  volatile char *memory = __builtin_alloca(size);
  memory[0] = 7;
  return memory[0];
}
