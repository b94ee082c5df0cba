// A naked function is its assembly and nothing else, and is never inlined.
//# compile: -fstack-protector-all
//# stdout: 42 14
#include <stdio.h>
int sum(int, int), forward(int);
int twice(int value) { return 2 * value; }
int main(void) { printf("%d %d\n", sum(40, 1), forward(7)); }
//--- naked.c
int twice(int);
#ifdef __x86_64__
__attribute__((naked)) int sum(int left, int right) { __asm__("leal %c0(%%rdi,%%rsi), %%eax\n ret" : : "i"(1)); }
__attribute__((naked)) int forward(int value) { __asm__("jmp %P0" : : "X"(twice)); }
#else
__attribute__((naked)) int sum(int left, int right) {
  __asm__("add w0, w0, w1");
  __asm__("add w0, w0, %0\n ret" : : "i"(1));
}
__attribute__((naked)) int forward(int value) { __asm__("b %0" : : "S"(twice)); }
#endif
