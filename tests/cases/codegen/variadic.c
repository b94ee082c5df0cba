// Variable arguments of each class, past the registers, copied and passed on.
//# stdout: 1 2.5 three 4 5 6 7 8.0 9
#include "sum.h"

int main(void) {
  CHECK(sum("") == 0);
  CHECK(sum("iiiiiiiii", 1, 2, 3, 4, 5, 6, 7, 8, -9) == 27);
  CHECK(sum("dddddddddd", 1.0, 2.0, 3.0f, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 0.5) == 45.5);
  CHECK(OPAQUE(&sum)("idpbwip", 1, 2.0, (Pair){3, 4}, (Big){{5, 6, 7}}, (__int128)8 << 64, 9, (Pair){10, 11}) == 60);
  CHECK(after_many(1, 2, 3, 4, 5, 6, 7, 0.5, 8, 0.25) == 36.75);
  say("%d %.1f %s %ld %d %d %d %.1f %c\n", 1, 2.5, "three", 4L, 5, 6, 7, 8.0, '9');
}
//--- sum.c
#include "sum.h"
#include <stdarg.h>

static double walk(const char *kinds, va_list list) {
  double total = 0;
  for (; *kinds; kinds++) {
    if (*kinds == 'i') total += va_arg(list, int);
    if (*kinds == 'd') total += va_arg(list, double);
    if (*kinds == 'w') total += (long)(va_arg(list, __int128) >> 64);
    if (*kinds == 'p') {
      Pair pair = va_arg(list, Pair);
      total += pair.whole + pair.real;
    }
    if (*kinds == 'b') {
      Big big = va_arg(list, Big);
      total += big.words[0] + big.words[2];
    }
  }
  return total;
}

double sum(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  double total = walk(kinds, list);
  CHECK(walk(kinds, copy) == total);
  va_end(copy);
  va_end(list);
  return total;
}

double after_many(int a, int b, int c, int d, int e, int f, int g, double h, ...) {
  va_list list;
  va_start(list, h);
  double total = a + b + c + d + e + f + g + h + walk("id", list);
  va_end(list);
  return total;
}

void say(const char *format, ...) {
  va_list list;
  va_start(list, format);
  vprintf(format, list);
  va_end(list);
}
//--- sum.h
#include "check.h"

typedef struct { long whole; double real; } Pair;
typedef struct { long words[3]; } Big;
double sum(const char *kinds, ...);
double after_many(int, int, int, int, int, int, int, double, ...);
void say(const char *format, ...);
