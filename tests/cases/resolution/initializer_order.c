// Initializers run in command-line order, whichever files are bitcode.
//# skip: lld mixed
//# link: main.o second.o third.o
//# stdout: 1
//# stdout: 2
//# stdout: 3
#include <stdio.h>
__attribute__((constructor)) static void start(void) { puts("1"); }
int main(void) {}
//--- second.c
#include <stdio.h>
__attribute__((constructor)) static void start(void) { puts("2"); }
//--- third.c
#include <stdio.h>
__attribute__((constructor)) static void start(void) { puts("3"); }
