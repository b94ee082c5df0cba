// A name given by an assembler label and the same name in C are one symbol.
//# skip: lld !native
//# link: -dead_strip
//# stdout: 3 4
#include <stdio.h>
int by_label(void) __asm__("_plain");
int labelled(void);
int main(void) { printf("%d %d\n", by_label(), labelled()); }
//--- other.c
int plain(void) { return 3; }
int renamed(void) __asm__("_labelled");
int renamed(void) { return 4; }
