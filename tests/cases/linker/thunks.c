// Calls reach their targets and stubs across more than 128 MiB, in both directions and between code sections.
//# only: arm64 native
//# stdout: far 7 8
#include <stdio.h>
int far(int), in_other_section(int);
__attribute__((noinline)) int near(int number) { return number + 1; }
int main(void) {
  int first = far(5);
  printf(" %d %d\n", first, in_other_section(first));
}
//--- padding.s
.text
.globl _padding_one, _padding_two
.p2align 2
_padding_one: .space 70 * 1024 * 1024
_padding_two: .space 70 * 1024 * 1024
.subsections_via_symbols
//--- far.c
#include <stdio.h>
int near(int);
__attribute__((noinline)) int far(int number) {
  printf("far");
  return near(number) + 1;
}
__attribute__((noinline, section("__TEXT,__other,regular,pure_instructions"))) int in_other_section(int number) { return near(number); }
