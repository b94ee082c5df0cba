#include "stop.h"

struct point { int x; short y; double weight; };

static int calls;

int scaled(int amount, int factor) {
  int product = amount * factor;
  return product + 1;
}

__attribute__((noinline)) long consume(long number) {
  long mixed = number * 3 + calls;
  if (++calls % 5 == 0)
    STOP();
  return mixed % 1000;
}

__attribute__((noinline)) long many(long a, int b, char c, long d, short e, long f, unsigned g, long h, int i, long j) {
  STOP();
  long first = consume(a + b + c + d) + e;
  h += first;
  STOP();
  return consume(f + g) + h + i + j;
}

struct point moved(struct point start, int distance) {
  struct point end = start;
  end.x += distance;
  end.weight *= distance;
  STOP();
  return end;
}

__attribute__((noinline)) void fill(int *numbers, int count, int first) {
  while (count-- > 0) {
    *numbers++ = first;
    STOP();
    first += 11;
  }
}
