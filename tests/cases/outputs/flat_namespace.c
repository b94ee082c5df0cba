// In a flat namespace the first definition wins at run time, and the libraries of a library are within reach.
//# skip: lld classic
//# dylib: libdeep.dylib deep.o
//# dylib: libmiddle.dylib middle.o libdeep.dylib -flat_namespace -undefined suppress
//# link: libmiddle.dylib -flat_namespace -export_dynamic
//# stdout: 2 5 7
#include <stdio.h>
int call_chosen(void), call_host(void), deep(void);
int chosen(void) { return 2; }
int host(void) { return 5; }
int main(void) { printf("%d %d %d\n", call_chosen(), call_host(), deep()); }
//--- deep.c
int deep(void) { return 7; }
//--- middle.c native -O0
int host(void);
int chosen(void) { return 1; }
int call_chosen(void) { return chosen(); }
int call_host(void) { return host(); }
