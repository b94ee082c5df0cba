#include "shapes.h"

static long next(long number) { return is_odd(number) ? 3 * number + 1 : number / 2; }

int steps(long number) {
  int count = 0;
  for (; number > 1; number = next(number)) count++;
  return count;
}

const Shape &shape(int number) {
  static const Triangle triangle;
  static const Square square;
  switch (number % 3) {
  case 0: return triangle;
  case 1: return square;
  default: throw number;
  }
}

int never_called() { return 1; }
