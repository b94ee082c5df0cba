// A vector of three, five or six lanes crosses a call lane by lane, unless one register holds it all.
//# compile: -Wno-psabi
//# stdout: 2 4 6, 3 6 9, 4 20, 5 30
//# stdout[x86_64]: 6 30
#include "lanes.h"

int main(int count, char **arguments) {
    Doubles doubles = twice((Doubles){1, 2, 3} * count);
    Longs longs = thrice((Longs){1, 2, 3} * count);
    Five five = fourfold((Five){1, 2, 3, 4, 5} * count);
    Six six = fivefold((Six){1, 2, 3, 4, 5, 6} * (float)count);
    printf("%g %g %g, %ld %ld %ld, ", doubles.x, doubles.y, doubles.z, longs.x, longs.y, longs.z);
    printf("%d %d, %g %g\n", five[0], five[4], six[0], six[5]);
#ifdef __x86_64__
    print_wide(count);
#endif
}

#ifdef __x86_64__
AVX void print_wide(int count) {
    Five five = sixfold((Five){1, 2, 3, 4, 5} * count, 6);
    printf("%d %d\n", five[0], five[4]);
}
#endif
//--- lanes.h
#include <stdio.h>
#define AVX __attribute__((target("avx2"), noinline))
typedef double Doubles __attribute__((ext_vector_type(3)));
typedef long Longs __attribute__((ext_vector_type(3)));
typedef int Five __attribute__((ext_vector_type(5)));
typedef float Six __attribute__((ext_vector_type(6)));
Doubles twice(Doubles);
Longs thrice(Longs);
Five fourfold(Five);
Six fivefold(Six);
#ifdef __x86_64__
AVX Five sixfold(Five, int);
AVX void print_wide(int);
#endif
//--- other.c
#include "lanes.h"

__attribute__((noinline)) Doubles twice(Doubles lanes) { return lanes * 2; }
__attribute__((noinline)) Longs thrice(Longs lanes) { return lanes * 3; }
__attribute__((noinline)) Five fourfold(Five lanes) { return lanes * 4; }
__attribute__((noinline)) Six fivefold(Six lanes) { return lanes * 5; }
#ifdef __x86_64__
AVX Five sixfold(Five lanes, int factor) { return lanes * factor; }
#endif
