// Code that reads the floating-point environment sees each operation round and raise where the source has it.
// clang 16 has no `__builtin_roundeven`.
//# skip: clang-16
//# compile: -ffp-exception-behavior=strict -frounding-math -Wno-unknown-warning-option
//# stdout: 1 0x1.5555555555556p-2 0x1.5555555555555p-2 3 2
//# stdout: modes 2 3 1
//# stdout: unused 1, exact 0, equal 0, less 1, large 0, lanes 0
//# stdout: even 2 4 -0 3 inf
#include <fenv.h>
#include <math.h>
#include <stdio.h>

double third(void);
void divide(double left, double right);
typedef float Pair __attribute__((vector_size(8)));
volatile double not_a_number = NAN, one = 1, infinity = INFINITY;
volatile Pair pair = {1, 2};

#define RAISES(KIND, CODE) (feclearexcept(FE_ALL_EXCEPT), (void)(CODE), fetestexcept(KIND) != 0)

int main(void) {
    fesetround(FE_UPWARD);
    double above = third(), high = rint(2.5);
    int upward = __builtin_flt_rounds();
    fesetround(FE_DOWNWARD);
    double below = third(), low = rint(2.5);
    int downward = __builtin_flt_rounds();
    double ties[] = {2.5, 3.5, -0.5, 2.75, infinity};
    for (int index = 0; index < 5; index++) ties[index] = __builtin_roundeven(ties[index] * one);
    fesetround(FE_TONEAREST);
    printf("%d %a %a %g %g\n", above > below, above, below, high, low);
    printf("modes %d %d %d\n", upward, downward, __builtin_flt_rounds());
    volatile int sink;
    volatile unsigned long large;
    int unused = RAISES(FE_DIVBYZERO, divide(1, 0)), exact = RAISES(FE_ALL_EXCEPT, divide(1, 2));
    int equal = RAISES(FE_INVALID, sink = not_a_number == one), less = RAISES(FE_INVALID, sink = not_a_number < one);
    int converted = RAISES(FE_ALL_EXCEPT, large = one * 0x1p63), lanes = RAISES(FE_ALL_EXCEPT, pair = pair / pair);
    printf("unused %d, exact %d, equal %d, less %d, large %d, lanes %d\n", unused, exact, equal, less, converted, lanes);
    printf("even %g %g %g %g %g\n", ties[0], ties[1], ties[2], ties[3], ties[4]);
}
//--- other.c
double third(void) { return 1.0 / 3.0; }
void divide(double left, double right) { (void)(left / right); }
//--- library.c native
// macOS has no such function, and only LLVM's code calls it.
double roundeven(double number) { return number - (__builtin_isinf(number) ? 0 : __builtin_remainder(number, 1)) ?: number * 0; }
