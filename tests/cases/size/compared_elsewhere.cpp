// A hidden inline function is not folded if any file takes its address, even one whose copy loses.
//# compile: -fvisibility=hidden
//# stdout: 2 0
#include "functions.h"
bool are_equal();
int main() { printf("%d %d\n", one(OPAQUE(0)) + two(OPAQUE(0)), are_equal()); }
//--- functions.h
#include "check.h"
NOINLINE inline int one(int n) { return n + 1; }
NOINLINE inline int two(int n) { return n + 1; }
//--- compare.cpp
#include "functions.h"
bool are_equal() { return OPAQUE(&one) == OPAQUE(&two); }
