// Apple's arm64 gives named arguments on the stack only their own size, and variable ones after them eight bytes each.
#include "calls.h"

int main(void) {
  packed(FILLERS, -1, 200, -3, true, 4, 65535, 0.5f, -6, 1L << 40, (Three){{7, 8, 9}}, 10, (__int128)11 << 64, 12, 0.25);
  CHECK(variable(FILLERS, -1, 2, 3, 'a', 0.5f, (Three){{7, 8, 9}}, (__int128)11 << 64, 5) == 122.5);
  CHECK(swapping(FILLERS, OPAQUE(1), OPAQUE(2), OPAQUE(3)) == 321);
}

NOINLINE int digits(REGISTERS, int8_t first, short second, int8_t third) { return first * 100 + second * 10 + third; }
//--- callees.c
#include "calls.h"
#include <stdarg.h>

NOINLINE void packed(REGISTERS, int8_t a, uint8_t b, short c, bool d, int e, uint16_t f, float g, int8_t h, long i,
                     Three j, char k, __int128 l, char m, double n) {
  CHECK(a == -1 && b == 200 && c == -3 && d && e == 4 && f == 65535 && g == 0.5f && h == -6 && i == 1L << 40);
  CHECK(j.bytes[0] == 7 && j.bytes[2] == 9 && k == 10 && l == (__int128)11 << 64 && m == 12 && n == 0.25);
}

double variable(REGISTERS, int8_t a, short b, int c, ...) {
  va_list list;
  va_start(list, c);
  double total = a + b + c + va_arg(list, int) - 4;
  total += va_arg(list, double);
  total += va_arg(list, Three).bytes[2];
  total += (long)(va_arg(list, __int128) >> 64);
  total += va_arg(list, int);
  va_end(list);
  return total;
}

// A tail call here overwrites the arguments that it reads.
NOINLINE int swapping(REGISTERS, int8_t a, short b, int8_t c) { return digits(FILLERS, c, b, a); }
//--- calls.h
#include "check.h"
#include <stdbool.h>

#define EIGHT(item, x) item(x##0), item(x##1), item(x##2), item(x##3), item(x##4), item(x##5), item(x##6), item(x##7)
#define INTEGER(name) long name
#define REAL(name) double name
#define ZERO(name) 0
#define REGISTERS EIGHT(INTEGER, x), EIGHT(REAL, d)
#define FILLERS EIGHT(ZERO, x), EIGHT(ZERO, d)

typedef struct { char bytes[3]; } Three;
void packed(REGISTERS, int8_t, uint8_t, short, bool, int, uint16_t, float, int8_t, long, Three, char, __int128, char, double);
double variable(REGISTERS, int8_t, short, int, ...);
int swapping(REGISTERS, int8_t, short, int8_t), digits(REGISTERS, int8_t, short, int8_t);
