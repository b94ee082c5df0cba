// Unrolled and strength-reduced loops agree with native code for every count, in both directions and near the limits.
//# compile: -fwrapv
//# stdout: 0 mismatches
#define RESULT subject
#include "loops.h"
//--- driver.c native -O0
#include <stdio.h>
#define RESULT reference
#include "loops.h"
long subject(const int *data, int n);
int main(void) {
  int data[100], mismatches = 0;
  for (int index = 0; index < 100; index++) data[index] = index * index - 77;
  for (int n = 0; n < 24; n++) mismatches += subject(data, n) != reference(data, n);
  printf("%d mismatches\n", mismatches);
}
//--- loops.h
#include <limits.h>
#define LOOP(name, parameters, loop) static __attribute__((noinline)) long name parameters { long s = 0; loop; return s; }
struct Triple { int a, b, c; };
LOOP(up, (const int *p, long n), for (long i = 0; i < n; i++) s = s * 3 + p[i])
LOOP(down, (int n), for (int i = n; i > 0; i -= 2) s = s * 3 + i)
LOOP(walk, (const int *p, const int *end), while (p < end) s = s * 5 ^ *p++)
LOOP(edge, (unsigned i, unsigned end), do s = s * 7 + i; while (++i < end))
LOOP(fields, (const struct Triple *t, long n), for (long i = 0; i < n; i++) s = s * 3 + t[i].b)
LOOP(column, (const int *p, long n, long stride), for (long i = 0; i < n; i++) s = s * 3 + p[i * stride])
long RESULT(const int *data, int n) {
  return up(data, n) ^ down(n) * 3 ^ walk(data, data + n) * 5 ^ edge(UINT_MAX - 1 - n, UINT_MAX) * 7 ^ edge(n, 3) * 11 ^
         fields((const struct Triple *)data, n) * 13 ^ column(data, n, n % 4) * 17;
}
