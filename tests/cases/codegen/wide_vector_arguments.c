// With AVX, a vector of 256 bits crosses a call in one register, and without it in two.
//# only: x86_64
//# stdout: 55 110 165 220 275 330 385 440
//# stdout: 8 7 6 5 4 3 2 1
#include "lanes.h"

AVX Lanes reversed(float unused, Lanes lanes) { return __builtin_shufflevector(lanes, lanes, 7, 6, 5, 4, 3, 2, 1, 0); }

AVX static void print(Lanes lanes) {
    for (int index = 0; index < 8; index++) printf(index < 7 ? "%g " : "%g\n", lanes[index]);
}

AVX int main(int count, char **arguments) {
    Lanes one = {1, 2, 3, 4, 5, 6, 7, 8};
    one *= (float)count;
    print(sum(one, one * 2, 0.0, one * 3, one * 4, one * 5, one * 6, one * 7, one * 8, one * 9, one * 10));
    print(passes_on(one));
}
//--- lanes.h
#include <stdio.h>
#define AVX __attribute__((target("avx2"), noinline))
typedef float Lanes __attribute__((vector_size(32)));
AVX Lanes sum(Lanes, Lanes, double, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes);
AVX Lanes reversed(float, Lanes);
AVX Lanes passes_on(Lanes);
//--- other.c
#include "lanes.h"

AVX Lanes sum(Lanes a, Lanes b, double zero, Lanes c, Lanes d, Lanes e, Lanes f, Lanes g, Lanes h, Lanes i, Lanes j) {
    return a + b + (float)zero + c + d + e + f + g + h + i + j;
}

AVX Lanes passes_on(Lanes lanes) { return reversed(0, lanes); }
