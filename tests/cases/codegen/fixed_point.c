// Fixed-point numbers multiply, divide and shift, and saturate where their type says so.
//# compile: -ffixed-point
//# stdout: -3.375 -1.5 0.375 255.992 -256 255.992 0.996094
#include <stdio.h>

volatile _Accum left = -2.25k, right = 1.5k;
volatile unsigned _Fract three_quarters = 0.75ur, half = 0.5ur;
volatile _Sat short _Accum large = 200.0hk, negative = -0.25hk;
volatile _Sat unsigned short _Fract most = 0.75uhr, least = 0.125uhr;

int main(void) {
    printf("%g %g %g %g %g %g %g\n", (double)(left * right), (double)(left / right), (double)(three_quarters * half),
           (double)(large * large), (double)(large / negative), (double)(large << 3), (double)(most / least));
}
