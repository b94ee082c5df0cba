// Vectorised loops give what scalar ones do, for each count and each way in which their arrays can overlap.
//# compile: -fno-strict-aliasing -ffp-contract=off -fno-unroll-loops -Wno-unused -Wno-sign-compare
//# only: optimized
//# stdout: 0 differences
//# inspect[thinweld x86_64]: llvm-objdump --disassemble-symbols=_subject_add_32,_subject_scale_float
//# contains[thinweld x86_64]: paddd
//# contains[thinweld x86_64]: mulps
//--- main.c native -O0
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LOOP(name, Out, In, ...) Out subject_##name(Out *, In *, int, Out), plain_##name(Out *, In *, int, Out);
#include "loops.h"

static int differences;

#define LOOP(name, Out, In, ...)                                                                        \
  static void check_##name(void) {                                                                      \
    static In start[1200], memory[2][1200];                                                             \
    for (int index = 0; index < 1200; index++)                                                          \
      start[index] = (In)(index * 7919 % 211 - 60);                                                     \
    for (int n = 0; n < 54; n += n < 19 ? 1 : 7)                                                        \
      for (int apart = -19; apart < 21; apart++) {                                                      \
        Out sums[2];                                                                                    \
        for (int side = 0; side < 2; side++) {                                                          \
          In *in = (In *)memcpy(memory[side], start, sizeof start) + 64;                                \
          Out *out = (Out *)((char *)in + (apart == 20 ? 400 * sizeof(In) : apart * (int)sizeof(Out))); \
          sums[side] = (side ? subject_##name : plain_##name)(out, in, n, 5);                           \
        }                                                                                               \
        if (memcmp(&sums[0], &sums[1], sizeof(Out)) || memcmp(memory[0], memory[1], sizeof start))      \
          if (differences++ < 9)                                                                        \
            printf(#name ": %d elements, %d apart\n", n, apart);                                        \
      }                                                                                                 \
  }
#include "loops.h"

int main(void) {
#define LOOP(name, ...) check_##name();
#include "loops.h"
  printf("%d differences\n", differences);
}
//--- subject.c -fwrapv
#include <stdint.h>
#define LOOP(name, Result, Input, ...)                                                  \
  __attribute__((noinline)) Result subject_##name(Result *out, Input *in, int n, Result k) { \
    typedef Result Out;                                                                 \
    Out sum = 1;                                                                        \
    __VA_ARGS__;                                                                        \
    return sum;                                                                         \
  }
#include "loops.h"
//--- plain.c native -O0 -fwrapv
#include <stdint.h>
#define LOOP(name, Result, Input, ...)                         \
  Result plain_##name(Result *out, Input *in, int n, Result k) { \
    typedef Result Out;                                        \
    Out sum = 1;                                               \
    __VA_ARGS__;                                               \
    return sum;                                                \
  }
#include "loops.h"
