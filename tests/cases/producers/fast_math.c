// Fast-math code computes what is exact anyway, and its licences do not spread to strict code that it is inlined with.
//# stdout: 2016 512 63 0.25 8 3 1 -1
//# stdout: 1 0 -0 1
#include <stdio.h>
float total(const float *, int), product(const float *, int), largest(const float *, int);
double quarter(double), cube(double), root(double), wave(double), lower(double, double), doubled(double);
int strict_checks(double, double);
double strict_zero(double), strict_order(double);
int main(int count, char **arguments) {
  float numbers[64], twos[64];
  for (int index = 0; index < 64; index++) numbers[index] = index, twos[index] = index % 7 == 3 ? 2 : 1;
  printf("%g %g %g ", total(numbers, 64 * count), product(twos, 64 * count), largest(numbers, 64 * count));
  printf("%g %g %g %g %g\n", quarter(count), cube(2 * count), root(9 * count), wave(count - 1), lower(count, -count));
  printf("%d %g %g %g\n", strict_checks(count, __builtin_nan("")), strict_zero(-0.0 * count), -strict_zero(0), strict_order(count));
}
//--- fast.c -ffast-math
#include <math.h>
float total(const float *numbers, int count) {
  float result = 0;
  for (int index = 0; index < count; index++) result += numbers[index];
  return result;
}
float product(const float *numbers, int count) {
  float result = 1;
  for (int index = 0; index < count; index++) result *= numbers[index];
  return result;
}
float largest(const float *numbers, int count) {
  float result = 0;
  for (int index = 0; index < count; index++) result = fmaxf(result, numbers[index]);
  return result;
}
double quarter(double number) { return number / 4; }
double cube(double number) { return pow(number, 3); }
double root(double number) { return pow(number, 0.5); }
double wave(double angle) { return sin(angle) + cos(angle); }
double lower(double left, double right) { return left < right ? left : right; }
double doubled(double number) { return number + number; }
//--- strict.c -ffp-contract=off
double doubled(double);
int strict_checks(double number, double other) { return doubled(number) == 2 && other + other != other + other; }
double strict_zero(double zero) { return zero + 0.0; }
double strict_order(double one) { return (doubled(one) * 1e30 - 2e30) + one; }
