// Inline assembly in Intel's syntax, which Rust uses by default, with addresses, flags and labels.
//# only: x86_64
//# compile: -masm=intel
//# stdout: 30 21 1 7
#include <stdio.h>
int table[3] = {10, 20, 30};
volatile long one = 1;
static int is_small(long value) {
  __asm__ goto("cmp %0, 5\n jb %l1" : : "r"(value) : "cc" : small);
  return 0;
small:
  return 7;
}
int main(void) {
  int loaded;
  _Bool is_equal;
  __asm__("mov %0, dword ptr [%1 + 4*%2 + %c3]" : "=r"(loaded) : "r"(table), "r"(one), "i"(4) : "memory");
  __asm__("{incl %0|inc dword ptr %0}" : "+m"(table[1]));
  __asm__("cmp dword ptr [rip + _table], %1" : "=@cce"(is_equal) : "i"(10), "m"(table[0]));
  printf("%d %d %d %d\n", loaded, table[1], is_equal, is_small(one) + is_small(9 * one));
}
