#include "shapes.h"

#include <stdio.h>

int main() {
  int odd = 0, total = 0, sides = 0;
  for (int number = 0; number < 1000; number++) {
    odd += is_odd(number);
    total += steps(number);
    try {
      sides += shape(number).sides();
    } catch (int) {
    }
  }
  printf("odd %d steps %d shapes %d\n", odd, total, sides);
}
