// An inline function is hidden only when every copy allows it.
//# dylib: libparts.dylib calls.o compares.o
//# symbol: T __Z8comparedv
//# no-symbol[O2]: T __Z6calledv
//--- shared.h
extern volatile int value;
__attribute__((noinline)) inline int called() { return value; }
__attribute__((noinline)) inline int compared() { return value + 1; }
//--- calls.cpp
#include "shared.h"
volatile int value;
int call() { return called() + compared(); }
//--- compares.cpp
extern volatile int value;
__attribute__((weak)) int compared() { return value + 1; }
