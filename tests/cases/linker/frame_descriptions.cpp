// An exception passes through a function that only an FDE describes, and is caught in another.
//# link: -dead_strip
//# stdout: cleaned
//# stdout: 7
#include <stdio.h>
void pass();
int main() {
  try { pass(); } catch (int value) { printf("%d\n", value); }
}
//--- dwarf.cpp native
#include <stdio.h>
struct Guard { ~Guard() { puts("cleaned"); } };
__attribute__((noinline)) void fail() { throw 7; }
void pass() {
  Guard guard;
  __asm__ volatile(".cfi_escape 0");
  fail();
}
