// clang 16 keeps comparisons and choices among addresses as constants, and before clang 18 an `i128` was aligned to
// eight bytes on x86-64.
// On arm64, clang 16 and 22 lay the structure out differently.
//# skip: clang-16 arm64
//# link: -U _absent
//# stdout: 0 1 7 3 8
#include <stdio.h>

extern int absent __attribute__((weak_import));
extern int present __attribute__((weak_import));
struct wide { char tag; _BitInt(128) number; char after; };
struct wide pair[2] = {{1, 2, 3}, {4, 5, 8}};
int fallback = 7;

__attribute__((noinline)) int *choose(void) { return &absent ? &absent : &fallback; }
__attribute__((noinline)) int after(struct wide *list, int index) { return list[index].after; }
int read_natively(int index);

int main(void) { printf("%d %d %d %d %d\n", &absent != 0, &present != 0, *choose(), read_natively(0), after(pair, 1)); }
//--- other.c native
struct wide { char tag; _BitInt(128) number; char after; };
extern struct wide pair[2];
int present;
int read_natively(int index) { return pair[index].after; }
