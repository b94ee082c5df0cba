// Floats of 16 bits convert, round and cross calls as the processor's own instructions and clang's code would.
//# skip: native
//# skip: backend-clang
//# stdout: 0 wrong
//# stdout: 66.0 2048.0 inf 0.1
#include <stdio.h>
#include <string.h>
_Float16 sum(_Float16, _Float16, _Float16, _Float16, _Float16, _Float16, _Float16, _Float16, _Float16, _Float16, _Float16);
static volatile _Float16 large = 2048, one = 1;
int main(void) {
  int wrong = 0;
  for (unsigned short bits = 0; bits < 0x7bff; bits++) {
    _Float16 pair[2];
    memcpy(pair, (unsigned short[]){bits, bits + 1}, sizeof pair);
    volatile double middle = ((double)pair[0] + pair[1]) / 2;
    wrong += (_Float16)middle != pair[bits & 1] || (_Float16)(float)middle != pair[bits & 1];
    wrong += (_Float16)(middle * (1 + 1e-12)) != pair[1] || (_Float16)(-middle * (1 - 1e-12)) != -pair[0];
  }
  printf("%d wrong\n", wrong);
  printf("%.1f %.1f %.1f %.1f\n", (double)sum(one, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), (double)(_Float16)(large + one),
         (double)(_Float16)(large * large), (double)(_Float16)(one / 10));
}
//--- sum.c bitcode
__attribute__((noinline)) _Float16 sum(_Float16 a, _Float16 b, _Float16 c, _Float16 d, _Float16 e, _Float16 f, _Float16 g,
                                       _Float16 h, _Float16 i, _Float16 j, _Float16 k) {
  return a + b + c + d + e + f + g + h + i + j + k;
}
