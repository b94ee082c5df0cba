// Tables for switches, narrowed and paired accesses, short comparisons of memory and reused flags change no result.
//# compile: -fno-strict-aliasing -fwrapv -Wno-unused
//# only: optimized
//# stdout: 0 differences
//--- main.c native -O0
#include <stdio.h>
#define NAME(name) plain_##name
#include "shortcuts.h"
#undef SHORTCUT
#define SHORTCUT(name, ...) CHECK(fast_##name, plain_##name) CHECK(small_##name, plain_##name)
#define CHECK(subject, plain) { Shortcut subject; differences += compare(#subject, subject, plain); }

static int compare(const char *name, Shortcut *subject, Shortcut *plain) {
  static const int64_t edges[] = {127, 128, 255, 4095, 4096, 4097, 65535, INT32_MAX, INT32_MIN, UINT32_MAX,
                                  1LL << 32, (1LL << 32) + 4, (1LL << 40) - 1, 1LL << 40, INT64_MIN, INT64_MAX};
  for (int round = 0; round < 40 * 20; round++) {
    int64_t x = round % 40 < 24 ? round % 40 - 4 : edges[round % 40 - 24], y = round / 40 - 3, results[2];
    uint64_t memory[2][96];
    for (int side = 0; side < 2; side++) {
      for (int index = 0; index < 96 * 8; index++) ((uint8_t *)memory[side])[index] = index % 40 * 37 + (index == 40 + x);
      results[side] = (side ? subject : plain)(x, y, memory[side], memory[side] + (y & 3));
    }
    if (results[0] != results[1] || memcmp(memory[0], memory[1], sizeof memory[0]))
      return printf("%s(%lld, %lld)\n", name, x, y), 1;
  }
  return 0;
}

int main(void) {
  int differences = 0;
#include "shortcuts.h"
  printf("%d differences\n", differences);
}
//--- fast.c
#define NAME(name) fast_##name
#include "shortcuts.h"
//--- small.c -Oz
#define NAME(name) small_##name
#include "shortcuts.h"
//--- shortcuts.h
#ifndef SHORTCUT
#include <stdint.h>
#include <string.h>
typedef int64_t Shortcut(int64_t, int64_t, uint64_t *, uint64_t *);
#define SHORTCUT(name, ...) int64_t NAME(name)(int64_t x, int64_t y, uint64_t *p, uint64_t *q) { __VA_ARGS__; }
#define SAME(length) (memcmp(p, p + 5, length) == 0)
__attribute__((noinline)) static int64_t widen(uint8_t byte, uint16_t half) { return (byte > half) + byte + ((int64_t)half << 20); }
#endif
SHORTCUT(linear_switch, switch ((int8_t)x) { case -2: return 9; case -1: return 4; case 0: return -1; case 1: return -6; } return y)
SHORTCUT(packed_switch, switch ((int)x) { case 1: return 5; case 2: return 1; case 4: return 7; case 5: return 2; } return 3)
SHORTCUT(table_switch, double d = 0; int n = 1; switch (x) { case 3: d = 1.5, n = -9; break; case 4: d = -2, n = 70000; break;
         case 6: d = 8; break; case 7: d = 3, n = 5; break; } return d * 2 + n)
SHORTCUT(holes_in_switch, switch (x) { case 0: return 300; case 1: return 7; case 3: return 900; case 4: return 1; } return y)
SHORTCUT(narrow_loads, return (p[0] >> 32) + (p[1] >> 8 & 0xff) + (uint16_t)(p[2] >> 16) + (p[3] >> 56) + (p[4] >> 8 & 0xffff))
SHORTCUT(low_word, return ((x & 0xffffffff) == 4) + 2 * ((x & 0xffffffff) < 4096) + 4 * ((uint64_t)x >= 1ULL << 40))
SHORTCUT(pairs_around_store, uint64_t a = p[1]; *q = x; uint64_t b = p[2]; p[3] = a; b += q[1]; p[4] = b; return a ^ q[2])
SHORTCUT(crossing_pairs, p[2] = x; uint64_t a = p[1]; p[3] = y; p[0] = 0; return a * q[1] + q[2])
SHORTCUT(stepped_pairs, for (int n = y & 7; n; n--, p += 2, q -= 2) p[0] += q[30], p[1] = q[31] + x; return *p)
SHORTCUT(far_access, char *far = (char *)p - 0x12340; __asm__("" : "+r"(far)); return *(int *)(far + 0x12348) + *(int *)(far + 0x12351))
SHORTCUT(equal_memory, return SAME(1) + 2 * SAME(3) + 4 * SAME(7) + 8 * SAME(8) + 16 * SAME(13) + 32 * !SAME(19))
SHORTCUT(ordered_memory, return memcmp(p, p + 5, 8) < 0)
SHORTCUT(long_copy, memcpy(p + 40, q, 201); return 0)
SHORTCUT(flags_of_difference, *p = x - y; return x < y ? *q : (int)(x - 1) < 0 ? 5 : y)
SHORTCUT(flags_of_countdown, int n = x; *p = n - 1; return n < 2 ? y : n > 4095 ? 7 : 9)
SHORTCUT(counted_conditions, return y + (x != 3 && x != y && (unsigned)x < 4097) - (x < 0) + (x > 0 ? x : 0))
SHORTCUT(carried_constants, uint64_t u = x; return (((y + (u < 5)) * 3 + (u > 127)) * 3 - (u > INT32_MAX)) * 3 - (u != 0))
SHORTCUT(carried_narrow, return (((y + ((uint8_t)x > 127)) * 3 - ((uint16_t)x < 4096)) * 3 + ((uint32_t)x == 0)) * 3 - (p[1] > 9))
SHORTCUT(carried_values, uint64_t u = x, v = y; return (((y + (u < v)) * 3 + (u > v + 1)) * 3 - (u <= v + 2)) * 3 - (u >= v + 3))
SHORTCUT(inserted_field, return (x & ~0xff00LL) | (y & 0xff) << 8)
SHORTCUT(small_division, return (uint16_t)x / 7 + (uint8_t)x / 3 + (uint16_t)x % 1000 + (x & 0x3ff) / 9)
SHORTCUT(narrow_arguments, return widen(x, y) + widen(x + 200, x >> 1))
