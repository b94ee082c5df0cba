// The function of -init runs before every other initializer.
//# only: thinweld
//# dylib: libstart.dylib start.o -init _first -dead_strip
//# link: libstart.dylib
//# stdout: first
//# stdout: second
int main(void) {}
//--- start.c
#include <stdio.h>
__attribute__((constructor)) static void second(void) { puts("second"); }
__attribute__((visibility("hidden"))) void first(void) { puts("first"); }
