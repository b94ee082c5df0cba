// section$start$ and section$end$ enclose what every file puts in a section, and meet when none does.
//# link:
//# stdout: 2 3 0
//# link: -undefined dynamic_lookup
//# stdout: 2 3 0
#include <stdio.h>
extern int start[] __asm__("section$start$__DATA$__list"), end[] __asm__("section$end$__DATA$__list");
extern int none_start[] __asm__("section$start$__DATA$__none"), none_end[] __asm__("section$end$__DATA$__none");
__attribute__((used, section("__DATA,__list"))) static int one = 1;
int main(void) {
  int *volatile first = start, *volatile nothing = none_start;
  printf("%d %d %d\n", (int)(end - first), first[0] + first[1], (int)(none_end - nothing));
}
//--- other.c
__attribute__((used, section("__DATA,__list"))) static int two = 2;
