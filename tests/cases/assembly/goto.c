// `asm goto` reaches each of its labels with its outputs, also when it is inlined twice.
//# skip: clang-16
//# stdout: 100 -1 203 4 5
#include <stdio.h>
volatile int zero;
static inline int classify(int value) {
  int next;
#ifdef __x86_64__
  __asm__ goto("leal 1(%q1), %0; cmpl $1, %1; jb %l[small]; je %l[unit]" : "=&r"(next) : "r"(value) : "cc" : small, unit);
#else
  __asm__ goto("add %w0, %w1, #1\n cbz %w1, %l[small]\n cmp %w1, #1\n b.eq %l[unit]" : "=&r"(next) : "r"(value) : "cc" : small, unit);
#endif
  return 200 + next;
small:
  return 99 + next;
unit:
  return -1;
}
int main(void) {
  int rounds = 0;
again:
  rounds++;
  if (rounds < 4) {
#ifdef __x86_64__
    __asm__ goto("jmp %l0" : : : : again);
#else
    __asm__ goto("b %l0" : : : : again);
#endif
  }
  // Benchmarks hide values from the optimiser like this.
  int hidden = 5;
  __asm__ volatile("" : "+r,m"(hidden) : : "memory");
  printf("%d %d %d %d %d\n", classify(zero), classify(zero + 1), classify(zero + 2), rounds, hidden);
}
