// Scalars cross between native code and bitcode in registers and on the stack, and small ones are extended.
#include "calls.h"

int main(void) {
  CHECK(integers(1, -2, 3, -4, 5, -6, -7, 65535, -9, true, 1L << 40) == -1);
  CHECK(floats(1, 2, 3, 4, 5, 6, 7, 8, 9.5f, 10.25, 11.5f) == 0.25f);
  CHECK(mixed(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18) == 171);
  CHECK(wide(1, 2, 3, 4, 5, BIG, 6, -BIG) == BIG + 21);
  CHECK(OPAQUE(&wide)(0, 0, 0, 0, 0, BIG, 0, -BIG) == BIG);
  int bits = OPAQUE(0x1234ff80);
  CHECK(widen(bits, bits, bits, bits, bits & 0x100) == -128 + 128 - 128 + 0xff80 + 1);
  CHECK(narrow_signed(bits) == -128 && narrow_unsigned(bits) == 0xff80 && is_odd(bits + 3) == 1);
  // Arguments that trade places need a cycle of moves.
  CHECK(rotate(OPAQUE(1), OPAQUE(2), OPAQUE(3), OPAQUE(4.0), OPAQUE(5.0)) == 23154);
}

NOINLINE long digits(long a, long b, long c, double d, double e) { return a * 10000 + b * 1000 + c * 100 + d * 10 + e; }
//--- callees.c
#include "calls.h"

NOINLINE int8_t integers(char a, short b, int c, long d, uint8_t e, int f, int8_t g, uint16_t h, int i, bool j, long k) {
  CHECK(a == 1 && b == -2 && c == 3 && d == -4 && e == 5 && f == -6);
  CHECK(g == -7 && h == 65535 && i == -9 && j && k == 1L << 40);
  return a + b;
}

NOINLINE float floats(float a, double b, float c, double d, float e, double f, float g, double h, float i, double j, float k) {
  CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7 && h == 8 && i == 9.5f && k == 11.5f);
  return j - 10;
}

NOINLINE double mixed(int a, double b, long c, float d, int e, double f, long g, float h, int i, double j, long k, float l,
                      int m, double n, long o, float p, short q, float r) {
  CHECK(m == 13 && o == 15 && q == 17 && r == 18);
  return a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r;
}

// One register is left for the first wide integer, which therefore goes on the stack whole.
NOINLINE __int128 wide(long a, long b, long c, long d, long e, __int128 first, long f, __int128 second) {
  CHECK(second == -first);
  return first + a + b + c + d + e + f;
}

NOINLINE long widen(int8_t a, uint8_t b, int16_t c, uint16_t d, bool e) { return a + b + c + d + e; }
NOINLINE int8_t narrow_signed(int bits) { return bits; }
NOINLINE uint16_t narrow_unsigned(int bits) { return bits; }
NOINLINE bool is_odd(int bits) { return bits & 1; }
NOINLINE long rotate(long a, long b, long c, double d, double e) { return digits(b, c, a, e, d); }
//--- calls.h
#include "check.h"
#include <stdbool.h>

#define BIG ((__int128)0x123456789abcdef << 64 | 0xfedcba9876543210)
int8_t integers(char, short, int, long, uint8_t, int, int8_t, uint16_t, int, bool, long);
float floats(float, double, float, double, float, double, float, double, float, double, float);
double mixed(int, double, long, float, int, double, long, float, int, double, long, float, int, double, long, float, short, float);
__int128 wide(long, long, long, long, long, __int128, long, __int128);
long widen(int8_t, uint8_t, int16_t, uint16_t, bool);
int8_t narrow_signed(int);
uint16_t narrow_unsigned(int);
bool is_odd(int);
long rotate(long, long, long, double, double);
long digits(long, long, long, double, double);
