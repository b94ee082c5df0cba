// Integers of more than 128 bits divide and rotate.
//# only: x86_64
//# stdout: 0 mismatches
#include <stdio.h>
typedef _BitInt(200) Signed;
typedef unsigned _BitInt(200) Unsigned;
volatile long small = 1000003;
volatile int amount = 77;
int main(void) {
  int mismatches = 0;
  Unsigned divisor = (Unsigned)small << 130 | 12345, quotient = (Unsigned)small << 20, rest = (Unsigned)small << 99;
  Unsigned dividend = divisor * quotient + rest;
  mismatches += dividend / divisor != quotient || dividend % divisor != rest;
  mismatches += ~(Unsigned)0 / (~(Unsigned)0 - small) != 1 || ~(Unsigned)0 % (~(Unsigned)0 - small) != (Unsigned)small;
  for (volatile int signs = 0; signs < 4; signs++) {
    Signed left = signs & 1 ? -(Signed)dividend : (Signed)dividend, right = signs & 2 ? -(Signed)divisor : (Signed)divisor;
    mismatches += left / right != (signs == 1 || signs == 2 ? -(Signed)quotient : (Signed)quotient);
    mismatches += left % right != (signs & 1 ? -(Signed)rest : (Signed)rest);
  }
  Unsigned rotated = dividend << 77 | dividend >> 123;
  mismatches += (rotated >> amount | rotated << (200 - amount)) != dividend;
  printf("%d mismatches\n", mismatches);
}
