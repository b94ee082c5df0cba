// A module that our compiler cannot compile goes to clang, and still shares weak definitions with the rest.
//# only: thinweld
//# skip: backend-clang
//# skip: distributor
//# link: --lto-backend=auto
//# stdout: 42 1
//# warning: so clang compiled this module
#include <stdio.h>
int jump(int);
int *counter_there(void);
__attribute__((weak)) int counter;
int main(void) { printf("%d %d\n", jump(41), counter_there() == &counter); }
//--- jump.c bitcode
__attribute__((weak)) int counter;
int *counter_there(void) { return &counter; }
int jump(int value) {
  __asm__(".pushsection __DATA,__data\n.popsection");
  return value + 1;
}
